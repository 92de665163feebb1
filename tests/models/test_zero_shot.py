import numpy as np
import pytest
import transformers

import secondguess
from secondguess.errors import UserError
from tests.samples import reviews, save, tiny_model

ROWS, NAMES = reviews(25)[["text"]], ["lovely", "awful", "very plain"]
QUIET = {"zero_shot": True, "classes": NAMES, "encoder": "none", "progress": False}


def nli(folder, outputs=("contradiction", "neutral", "entailment")):
    model, tokenizer = tiny_model(classes=outputs, max_position_embeddings=18)
    model.config.label2id, tokenizer.model_max_length = {name: at for at, name in enumerate(outputs)}, 18
    return save(folder / "nli", model, tokenizer)


def by_the_pipeline(model, texts, names=NAMES, **options):
    answers = transformers.pipeline("zero-shot-classification", str(model))(list(texts), names, **options)
    return np.array([[one["scores"][one["labels"].index(name)] for name in names] for one in answers])


@pytest.mark.parametrize("multi_label", [False, True])
@pytest.mark.parametrize("outputs", [("contradiction", "neutral", "entailment"), ("ENTAILMENT", "not_entailment")])
def test_its_probabilities_are_the_pipelines(tmp_path, outputs, multi_label):
    run = secondguess.analyze(model := nli(tmp_path, outputs), ROWS, multi_label=multi_label, mc_passes=2, **QUIET)
    assert run.probabilities() == pytest.approx(by_the_pipeline(model, ROWS["text"], multi_label=multi_label), abs=1e-5)
    assert run.rows["truncated"].any() and not run.rows["truncated"].all() and (run.scores["mc_pv"] > 0).all()


def test_a_template_is_kept_for_maps_and_gates(tmp_path):
    model, rows = nli(tmp_path), reviews(200)[["text"]]
    expected = by_the_pipeline(model, rows["text"], hypothesis_template="this is {}")
    rows["label"] = np.array(NAMES)[expected.argmax(axis=1)]
    run = secondguess.analyze(model, rows, template="this is {}", mc_passes=0, **QUIET)
    assert run.summary()["accuracy"] == 1
    short = int(rows["text"].str.len().argmin())
    run = secondguess.explain(run, rows=0, also=short, methods="occlusion", progress=False)
    texts = rows["text"][short], rows["text"][short].partition(" ")[2]
    both = by_the_pipeline(model, texts, hypothesis_template="this is {}")[:, expected[short].argmax()]
    assert run.saliency_map(short, "occlusion").scores[0] == pytest.approx(both[0] - both[1], abs=1e-5)
    secondguess.gate(run, risk=0.2, out=tmp_path / "gate")
    assert [one.prediction for one in secondguess.load(tmp_path / "gate").predict(rows["text"])] == [*rows["label"]]


@pytest.mark.slow
def test_a_real_model_predicts_as_the_pipeline_does():
    model, names = "cross-encoder/nli-MiniLM2-L6-H768", ["sport", "cooking", "money"]
    texts = ["The keeper saved two penalties.", "Fold in the egg whites.", "Rates rose again.", "It rained."]
    with pytest.warns(UserWarning, match="once for every class"):
        found = secondguess.load(model, zero_shot=True, classes=names)
    shares = [list(one.probabilities.values()) for one in found.predict(texts)]
    assert np.array(shares) == pytest.approx(by_the_pipeline(model, texts, names), abs=1e-4)


def test_mistakes_are_named(tmp_path, model_folder):
    for model, options, message in (
        (model_folder, {}, "is no NLI model"),
        (nli(tmp_path), {"classes": None}, "List them with --classes"),
        (nli(tmp_path), {"template": "It is good."}, "in the place of the class"),
        (nli(tmp_path), {"zero_shot": False, "template": "It is {}."}, "is for a zero-shot model"),
        (nli(tmp_path), {"pair": "again"}, "takes no second text"),
    ):
        with pytest.raises(UserError, match=message):
            secondguess.analyze(model, ROWS.assign(again="a text"), label="none", **QUIET | options)
