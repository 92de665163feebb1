"""Every estimator and saliency method on each family of model: it works, or it says why not."""

import numpy as np
import pytest
from scipy.special import expit

import secondguess
from secondguess.estimators import ESTIMATORS
from secondguess.saliency.methods import METHODS
from tests.samples import plain_logits, reviews, save, tiny_model

pytestmark = pytest.mark.slow

FAMILIES = ["bert", "roberta", "xlm-roberta", "distilbert", "electra", "deberta-v2", "modernbert", "bart", "gpt2"]
NO_DROPOUT = {"modernbert": {"mc_smp", "mc_pv", "mc_bald", "tatu"}, "gpt2": {"tatu"}, "bart": {"tatu"}}


@pytest.mark.parametrize("family", FAMILIES)
def test_an_analysis_of_each_family(family, tmp_path):
    (model, tokenizer), data = tiny_model(family), reviews(160)
    expected = plain_logits(model, tokenizer, data["text"])
    data["label"] = (expected.argmax(axis=1) + (data.index % 5 == 0)) % 3
    run = secondguess.analyze(
        save(tmp_path / "model", model, tokenizer), data, mc_passes=2, precision="fp32", progress=False
    )
    run = secondguess.explain(run, rows=2, failures=0, progress=False)
    summary = run.summary()

    np.testing.assert_allclose(run.logits, expected, atol=1e-4)
    assert run.rows["prediction"].tolist() == expected.argmax(axis=1).tolist()
    assert set(summary["left_out"]) == NO_DROPOUT.get(family, set())
    assert all("--mc-dropout" in reason for reason in summary["left_out"].values())
    assert set(run.scores) == set(ESTIMATORS) - set(summary["left_out"])
    assert np.isfinite(run.scores).all().all()
    assert (run.scores.nunique() > 1).all()
    assert set(summary["saliency"]) == set(METHODS)
    assert all(np.isfinite(figures["comprehensiveness"]) for figures in summary["saliency"].values())


@pytest.mark.parametrize("family", FAMILIES)
def test_one_output_of_each_familys_multi_label_head(family):
    (model, tokenizer), texts = tiny_model(family, problem_type="multi_label_classification"), reviews(5)["text"]
    expected = expit(plain_logits(model, tokenizer, texts))
    run = secondguess.analyze(
        model, texts.to_frame(), tokenizer=tokenizer, target="neutral", mc_passes=0, progress=False
    )
    assert run.classes == ["not neutral", "neutral"]
    np.testing.assert_allclose(run.probabilities()[:, 1], expected[:, 1], atol=1e-5)
    np.testing.assert_array_equal(expit(plain_logits(model, tokenizer, texts)), expected)
