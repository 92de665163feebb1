import json

import numpy as np
import pytest

import secondguess
from benchmarks.gate import simulate_review
from secondguess.data.copies import certain_copies, likely_copies
from tests.samples import reviews

pytestmark = pytest.mark.slow


def analyse(model, data, **options):
    return secondguess.analyze(model, data, mc_passes=0, progress=False, **options)


@pytest.mark.parametrize("noise", [0, 1e-6])
@pytest.mark.parametrize("extra", ["nothing", "embeddings", "numbered texts"])
def test_forty_rows_repeated_certify_nothing(noise, extra):
    rng = np.random.default_rng(0)
    logits = np.tile(3 * rng.normal(size=(40, 2)), (150, 1)) + noise * rng.normal(size=(6000, 2))
    arrays = {
        "nothing": {},
        "embeddings": {"embeddings": np.tile(rng.normal(size=(40, 8)), (150, 1))},
        "numbered texts": {"text": [f"ticket {i}" for i in range(6000)]},
    }[extra]
    run = secondguess.import_(logits=logits, labels=logits.argmax(axis=1), progress=False, **arrays)
    found = secondguess.gate(run, risk=0.01).summary()
    assert not found["certified"]
    assert found["evidence"]["rows"] <= 40


@pytest.mark.parametrize("kind", ["continuous", "rounded", "tree"])
def test_rows_that_tie_by_chance_are_not_copies(kind):
    rng = np.random.default_rng(0)
    margins = 3 * rng.normal(size=20_000)
    margins = {"continuous": margins, "rounded": margins.round(2), "tree": margins.round()}[kind]
    logits = np.column_stack([np.zeros(len(margins)), margins])
    labels = (rng.random(len(margins)) < 1 / (1 + np.exp(-margins))).astype(int)
    assert len(np.unique(certain_copies(logits, None, labels))) == len(labels)
    assert len(np.unique(likely_copies(logits, None, labels))) > 0.95 * len(labels)


@pytest.fixture
def corrected(run):
    """Every disagreement of the run is settled in the model's favour."""
    review, rows = secondguess.review(run), run.rows
    for row in rows.index[rows["wrong"] & run.is_test]:
        review.mark(row, "wrong_label", label=run.classes[rows.at[row, "prediction"]])
    return review.to_frame()


@pytest.mark.parametrize("dropped", [[], ["original_label", "review_verdict", "review_note"]])
def test_corrections_that_the_model_picked_do_not_improve_a_gate(run, corrected, model_folder, dropped):
    again = analyse(model_folder, corrected.drop(columns=dropped), name="again")
    before, after = (secondguess.gate(one, risk=0.1, estimator="sr", prespecified=True) for one in (run, again))
    assert again.summary()["accuracy"] == 1
    assert after.lowest("risk") == before.lowest("risk")
    assert any("before the review" in warning for warning in after.summary()["warnings"])


def test_a_review_of_all_test_rows_counts(corrected, model_folder):
    again = analyse(model_folder, corrected.fillna({"review_verdict": "correct"}), name="again")
    assert secondguess.gate(again, risk=0.1).test_risk == 0


def test_in_simulation_a_review_breaks_no_promise():
    plain, cautious, issued = simulate_review(trials=40)
    assert plain > 0.5
    assert cautious <= 0.05
    assert issued > 0.2


@pytest.mark.parametrize(("max_length", "decision"), [(40, "defer"), (8, "accept")])
def test_a_text_that_is_cut_is_deferred_unless_such_texts_were_tested(model_folder, tmp_path, max_length, decision):
    run = analyse(model_folder, reviews(600), max_length=max_length)
    assert secondguess.gate(run, risk=0.9, estimator="sr", unfamiliar=0, out=tmp_path / "gate").coverage > 0.95
    (answer,) = secondguess.load(tmp_path / "gate").predict("the lamp was lovely " * 20)
    assert (answer.truncated, answer.decision) == (True, decision)


def test_a_few_cut_test_rows_count_as_deferred(model_folder):
    data = reviews(600)
    data.loc[:19, "text"] += " today" * 40
    run = analyse(model_folder, data, max_length=40)
    whole = ~run.rows["truncated"][run.is_test]
    assert 0.9 < secondguess.gate(run, risk=0.9).coverage <= whole.mean() < 1


def test_training_rows_are_neither_measured_nor_certified_on(model_folder):
    data = reviews(600)
    partly = analyse(model_folder, data, reference=data[:200], name="partly")
    assert (partly.rows.index[partly.is_test] >= 200).all()
    assert secondguess.gate(partly, risk=0.5).certified
    found = secondguess.gate(analyse(model_folder, data, reference=data, name="wholly"), risk=0.5).summary()
    assert not found["certified"]
    assert "trained on 600 of these 600 rows" in found["reason"]


def test_an_edited_threshold_is_noticed(run, tmp_path):
    path = secondguess.gate(run, risk=0.5, out=tmp_path / "gate").out / "gate.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"threshold": 9.0}))
    with pytest.raises(secondguess.UserError, match="damaged"):
        secondguess.load(path.parent)
