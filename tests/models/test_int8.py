"""The int8 layers against torch's own arithmetic, and the trial that lets them in."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from torch.nn import functional

import secondguess
from secondguess.models.huggingface import int8, int8_compiled, int8_guard
from secondguess.models.huggingface.classifier import Classifier
from secondguess.models.huggingface.predictor import TokenBatch
from tests.samples import plain_logits, reviews, with_biases

TEXTS = reviews(200)["text"].tolist()
FEATURES = torch.cpu.get_capabilities()

pytestmark = pytest.mark.skipif(
    not FEATURES.get("avx2") or FEATURES.get("amx_bf16") or not int8.is_available(), reason="this CPU uses no int8"
)


@pytest.fixture(autouse=True)
def even_for_tiny_models(monkeypatch):
    monkeypatch.setattr(int8_guard, "LEAST_WIDTH", 0)


def layers_of(classifier):
    return int8.Int8(classifier.network.unpadded.blocks[:-1])


@given(arrays("f", (3, 37), elements=st.floats(-1e4, 1e4, width=32, allow_subnormal=False)))
def test_rounding_moves_a_value_by_half_a_step_of_its_own_token(values):
    levels = np.empty(values.shape, np.uint8)
    lows, steps = int8_compiled.round_tokens(values, levels)
    np.testing.assert_array_equal(lows, values.min(axis=1))
    errors = np.abs(lows[:, None] + steps[:, None] * levels.astype(float) - values)
    assert (0.501 * np.ptp(values.astype(float), axis=1) / 255 + 1e-19 >= errors.T).all()


def test_the_gelu_is_torchs():
    values, zeros = np.linspace(-50, 50, 20_001, dtype="f")[None], np.zeros(20_001, "f")
    expected = functional.gelu(torch.tensor(values))
    int8_compiled.restore(values, zeros[:1], zeros[:1] + 1, zeros, zeros, True)
    np.testing.assert_allclose(values, expected, atol=3e-4)


def test_attention_is_torchs_within_each_text():
    lengths, projected = np.array([9, 1, 4, 70]), 3 * torch.randn(84, 3 * 16, generator=torch.manual_seed(0))
    found = int8_compiled.attend(projected.numpy(), lengths, 2, 0.0, np.zeros(84, np.uint32))
    texts = (text.view(len(text), 3, 2, 8).permute(1, 2, 0, 3) for text in projected.split(lengths.tolist()))
    expected = [functional.scaled_dot_product_attention(*text).transpose(0, 1).flatten(1) for text in texts]
    np.testing.assert_allclose(found, torch.cat(expected), atol=1e-3)


@pytest.mark.parametrize("family", ["bert", "distilbert"])
def test_the_layers_have_the_logits_and_the_dropout_of_plain_transformers(family):
    model, tokenizer = with_biases(family)
    classifier = Classifier(model, tokenizer, device="cpu", precision="fp32")
    layers, exact = layers_of(classifier), plain_logits(model, tokenizer, TEXTS)
    noise = classifier.logits(classifier.tokenize(TEXTS), int8=layers) - exact
    assert 1e-5 < noise.std() < 0.1 * (exact - exact.mean(axis=0)).std()

    ours = classifier.samples(classifier.tokenize(TEXTS[:1]), passes=4000, seed=0, int8=layers)[0]
    with torch.no_grad():
        theirs = model.train()(**tokenizer(TEXTS[:1] * 4000, return_tensors="pt")).logits.numpy()
    assert (np.abs(ours.mean(axis=0) - theirs.mean(axis=0)) < 0.15 * theirs.std(axis=0)).all()
    np.testing.assert_allclose(ours.std(axis=0), theirs.std(axis=0), rtol=0.08)


def test_samples_go_by_the_seed_and_not_by_the_number_of_threads(monkeypatch):
    classifier, drawn = Classifier(*with_biases(), device="cpu"), []
    for threads, seed in ((1, 0), (5, 0), (5, 1)):
        monkeypatch.setattr(torch, "get_num_threads", lambda threads=threads: threads)
        drawn.append(classifier.samples(classifier.tokenize(TEXTS), passes=1, seed=seed, int8=layers_of(classifier)))
    np.testing.assert_array_equal(drawn[0], drawn[1])
    assert (drawn[1] != drawn[2]).all()


@pytest.mark.parametrize(
    ("precision", "rate", "texts", "outlier", "expected"),
    [
        ("auto", None, 200, 0, True),
        ("fp32", None, 200, 0, False),
        ("auto", 1e-4, 200, 0, False),  # Rounding would drown so little dropout.
        ("auto", None, 100, 0, False),
        ("auto", None, 200, 1e4, False),
    ],
)
def test_dropout_runs_in_int8_only_where_that_is_safe_and_pays(precision, rate, texts, outlier, expected):
    model, tokenizer = with_biases()
    with torch.no_grad():  # A unit that nothing reads changes no answer, but takes all of each token's range.
        model.bert.encoder.layer[0].intermediate.dense.bias[0] = outlier
        model.bert.encoder.layer[0].output.dense.weight[:, 0] = 0
    batch = TokenBatch(
        Classifier(model, tokenizer, device="cpu", precision=precision), TEXTS[:texts], None, words=False
    )
    batch.samples(passes=1, seed=0, rate=rate)
    assert batch.sampled_in_int8 == expected


def test_a_run_notes_int8_and_its_predictions_and_shaps_sum_are_untouched(model_folder, monkeypatch):
    monkeypatch.setattr(int8_guard, "MOST_NOISE", np.inf)
    rounded, exact = (
        secondguess.analyze(model_folder, reviews(200), name=name, precision=name, mc_passes=2, device="cpu")
        for name in ("auto", "fp32")
    )
    assert [run.stage("dropout.1").info["precision"] for run in (rounded, exact)] == ["int8", "fp32"]
    assert rounded.rows["prediction"].equals(exact.rows["prediction"])

    text = max(TEXTS, key=len)
    ours, theirs = (
        secondguess.load(model_folder, precision=name, device="cpu").explain(text, method="shap")[0]
        for name in ("auto", "fp32")
    )
    assert abs(ours.gap) < 1e-6
    np.testing.assert_allclose(ours.scores, theirs.scores, atol=0.03)
