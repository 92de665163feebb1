"""A gate on texts that it was not certified on: what it defers, estimates and doubts, and how labels settle that."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import secondguess
from secondguess import UserError
from secondguess.gates import history
from secondguess.gates.accuracy import ErrorModel, estimate
from secondguess.gates.drift import DriftWatch, Reference
from secondguess.store.database import Database
from secondguess.task import Task
from tests.samples import CLASSES, reviews, save, tiny_model

FOREIGN = ["лампа была чудесная lovely", "die Lampe war wunderschön lovely", "xqzj wvfx jjqz lovely"]


def score(gate, data, out, **options):
    return secondguess.score(gate, data, out=out, progress=False, **options)


def confirm(gate, data, **options):
    return secondguess.confirm(gate, data, progress=False, **options)


def negations(rows):
    """Half of them are wrong, and the model is as sure as ever."""
    return reviews(rows, seed=5, negated=0.5)


def test_what_is_unlike_the_certified_rows_is_deferred_with_its_reason(sound_gate, run, tmp_path):
    texts = [*FOREIGN, " ", "the lamp was lovely " * 200, "the lamp was really lovely"]
    found = score(sound_gate, pd.DataFrame({"text": texts}), tmp_path / "out.csv")
    reasons = pd.read_csv(tmp_path / "out.csv", keep_default_na=False)["reason"].tolist()
    assert reasons == [*["unfamiliar_language"] * 3, "empty", "too_long", ""]
    assert found["reasons"]["unfamiliar_language"] == 3
    unguarded = secondguess.gate(run, risk=0.5, estimator="sr", unfamiliar=0, out=tmp_path / "open")
    assert unguarded.summary()["unfamiliar"] is None
    assert not any("unfamiliar" in (one.reason or "") for one in secondguess.load(unguarded.out).predict(FOREIGN))


def test_the_certificate_is_about_the_gate_as_it_decides(run, tmp_path):
    certificate, test = secondguess.gate(run, risk=0.25, out=tmp_path / "gate"), run.to_frame()[run.is_test]
    found = pd.DataFrame(secondguess.load(certificate.out).predict(test["text"]), test.index)
    accepted, summary = found["decision"] == "accept", certificate.summary()
    counted = accepted & test.index.isin(certificate.counted)  # Copies count once.
    errors = int((counted & (found["prediction"] != test["label"])).sum())
    assert summary["coverage"] == accepted.mean()
    assert (summary["evidence"]["accepted"], summary["evidence"]["errors"]) == (counted.sum(), errors)
    assert stats.binom.cdf(errors, counted.sum(), 0.25) <= 0.05
    assert 0.01 < found["reason"].str.startswith("unfamiliar").mean() == summary["unfamiliar"] < 0.1
    lists = found["shortlist"][~accepted]
    assert found["shortlist"][accepted].isna().all()
    assert np.mean([test.at[row, "label"] in one for row, one in lists.items()]) == summary["shortlists"]["held"]
    assert lists.str[0].tolist() == found["prediction"][~accepted].tolist()


def test_like_traffic_is_estimated_well_and_raises_no_alarm(sound_gate, tmp_path, cli):
    (data := reviews(1500, seed=3, negated=0.04)).to_csv(tmp_path / "new.csv", index=False)
    status, printed, _ = cli("score", sound_gate, tmp_path / "new.csv", "--out", tmp_path / "out.csv", "--json")
    found, accuracy = json.loads(printed), (pd.read_csv(tmp_path / "out.csv")["prediction"] == data["label"]).mean()
    assert (status, found["in_doubt"], found["drifted"], found["sample"]) == (0, False, False, None)
    low, high = found["estimated_accuracy_interval"]
    assert low < accuracy < high < low + 0.05
    assert found["estimated_accuracy"] == pytest.approx(accuracy, abs=0.015)


def test_doubt_is_named_in_words_exits_3_and_labels_settle_it(sound_gate, tmp_path, cli):
    (data := negations(800)).to_csv(tmp_path / "new.csv", index=False)
    status, printed, _ = cli("score", sound_gate, tmp_path / "new.csv", "--out", tmp_path / "out.csv")
    printed = " ".join(printed.split())
    assert (status, len(pd.read_csv(tmp_path / "out.csv"))) == (3, 800)
    assert "10.0% errors among accepted rows is in doubt" in printed
    assert "“not" in printed
    sample = pd.read_csv(path := tmp_path / "out-to-label.csv")
    assert (list(sample), sample["text"].tolist()) == (["row", "text", "label"], data["text"][sample["row"]].tolist())
    assert stats.kstest(sample["row"] / 800, "uniform").pvalue > 0.001

    sample.assign(label=data["label"][sample["row"]].tolist()).to_csv(path, index=False)
    labelled, again = path.read_bytes(), score(sound_gate, tmp_path / "new.csv", tmp_path / "out.csv")
    assert (again["sample"], path.read_bytes()) == (None, labelled)
    assert "may hold labels" in again["warnings"][-1]
    status, printed, _ = cli("confirm", sound_gate, path, "--json")
    found, decided = (
        json.loads(printed),
        pd.read_csv(tmp_path / "out.csv").loc[sample["row"]].query("decision == 'accept'"),
    )
    assert (status, found["outcome"], found["accepted"]) == (3, "broken", len(decided))
    assert found["errors"] == (decided["prediction"] != decided["label"]).sum()
    assert [one.kind for one in history.entries(Database(tmp_path))] == ["scored", "labelled"]


def test_a_harmless_change_is_confirmed_and_then_raises_no_alarm(sound_gate, tmp_path):
    gate = shutil.copytree(sound_gate, tmp_path / "gate")
    first, second = (reviews(1500, seed, negated=0.02).query("label == 'positive'") for seed in (4, 5))
    found = score(gate, first, tmp_path / "out.csv")
    assert found["in_doubt"]
    assert any("Predictions of “positive”" in change for change in found["changes"])
    assert confirm(gate, first, out=gate)["outcome"] == "confirmed"
    assert not score(gate, second, tmp_path / "out.csv")["drifted"]
    assert len({one.gate for one in history.entries(Database(tmp_path))}) == 1


def test_a_stricter_threshold_is_certified_where_the_errors_are_the_less_certain_rows(sound_gate, tmp_path):
    data = reviews(1500, seed=6, negated=0)
    score(sound_gate, data, tmp_path / "out.parquet")
    doubtful = pd.read_parquet(tmp_path / "out.parquet")["uncertainty"].rank(pct=True) > 0.6
    data.loc[doubtful, "label"] = data["label"].map(dict(zip(CLASSES, np.roll(CLASSES, 1), strict=True)))
    found = confirm(sound_gate, data, out=tmp_path / "stricter")
    assert (found["outcome"], found["certified"]) == ("broken", True)
    score(found["out"], data, tmp_path / "out.parquet")
    accepted = pd.read_parquet(tmp_path / "out.parquet").query("decision == 'accept'")
    assert 0.4 < len(accepted) / 1500 == found["certified_coverage"] < found["coverage"]
    assert (accepted["prediction"] != accepted["label"]).mean() < 0.1


def test_few_labels_decide_nothing_and_the_gates_own_answers_are_no_labels(sound_gate, tmp_path):
    found = confirm(sound_gate, pd.concat([reviews(10, negated=0)] * 30), out=tmp_path / "new")
    assert (found["outcome"], found["out"], (tmp_path / "new").exists()) == ("undecided", None, False)
    score(sound_gate, reviews(50)[["text"]], tmp_path / "out.csv")
    with pytest.raises(UserError, match="gate's own answers"):
        confirm(sound_gate, tmp_path / "out.csv", label="prediction")


def test_accepted_rows_that_no_class_fits_count_against_the_promise(sound_gate):
    data = reviews(600, seed=8, negated=0)
    data.loc[::3, "label"] = "other"
    assert confirm(sound_gate, data, ignore_label="other")["outcome"] == "confirmed"
    assert confirm(sound_gate, data, out_of_scope="other")["outcome"] == "broken"


def test_a_gate_keeps_to_its_own_sentence_encoder(model_folder, base_folder, tmp_path):
    encoder = shutil.copytree(base_folder, tmp_path / "encoder")
    run = secondguess.analyze(
        model_folder, reviews(400), encoder=encoder, mc_passes=0, precision="fp32", progress=False
    )
    folder, test = (
        secondguess.gate(run, risk=0.5, estimator="combined", out=tmp_path / "gate").out,
        run.to_frame()[run.is_test],
    )
    found = [one.uncertainty for one in secondguess.load(folder).predict(test["text"])]
    np.testing.assert_allclose(found, test["u_combined"], atol=5e-3)
    model, tokenizer = tiny_model()
    save(encoder, model.base_model, tokenizer)
    with pytest.raises(UserError, match="not the one that the analysis used"):
        secondguess.load(folder).predict("lovely")
    shutil.copytree(base_folder, folder / "encoder")
    assert secondguess.load(folder).predict(test["text"].iloc[0])[0].uncertainty == pytest.approx(found[0], abs=5e-3)


def test_a_sample_is_confirmed_on_its_texts_and_not_on_their_escaped_forms(sound_gate, tmp_path):
    data = reviews(200, seed=3, negated=0.04).drop_duplicates("text", ignore_index=True)
    data["text"] = "- " + data["text"]
    score(sound_gate, data, tmp_path / "out.csv", sample=tmp_path / "sample.csv", sample_rows=200)
    sample = pd.read_csv(tmp_path / "sample.csv")
    assert sample["text"].str.startswith("'- ").all()
    sample["label"] = data["label"][sample["row"]].to_numpy()
    found = [
        secondguess.load(confirm(sound_gate, rows, out=tmp_path / name)["out"]).record
        for name, rows in (("escaped", sample), ("plain", sample.assign(text=sample["text"].str[1:])))
    ]
    assert found[0].reference == found[1].reference


def test_scoring_leaves_a_folder_that_is_no_workspace_as_it_is(sound_gate, tmp_path, monkeypatch):
    monkeypatch.delenv("SECONDGUESS_WORKSPACE")
    monkeypatch.chdir(tmp_path)
    score(sound_gate, reviews(20), "out.csv")
    assert not (tmp_path / "judgements.sqlite").exists()


def simulated(generator, rows):
    """Rows whose chance of being wrong follows their score."""
    scores = generator.normal(size=rows)
    chances = 1 / (1 + np.exp(2 - 1.5 * scores))
    columns = {"score": scores, "confidence": 1 - chances / 2, "novelty": generator.normal(size=rows)}
    columns |= {
        "topic": generator.integers(10, size=rows),
        "prediction": generator.choice(3, rows, p=[0.9, 0.09, 0.01]),
    }
    return pd.DataFrame(columns).assign(accepted=scores < 0, unfamiliar=False, wrong=generator.random(rows) < chances)


def test_with_no_drift_the_interval_covers_and_the_tests_stay_quiet():
    generator, covered, alarms = np.random.default_rng(0), [], []
    for _ in range(150):
        known, new = simulated(generator, 600), simulated(generator, 300)
        found = estimate(ErrorModel.fit(known, 1.0).chances(new).sum(), 300, 600, drift=0)
        covered.append(found.low <= 1 - new["wrong"].mean() <= found.high)
        (watch := DriftWatch(Reference.of(known, 600, 0.0, 10, Task(["a", "b", "c"])))).add(new)
        alarms.append(any(one.is_clear for one in watch.distances().values()))
    assert np.mean(covered) >= 0.95
    assert np.mean(alarms) <= 0.02


def test_the_estimate_follows_a_shift_to_harder_rows():
    generator = np.random.default_rng(0)
    known, harder = simulated(generator, 5000), simulated(generator, 20_000).query("score > 0.5")
    assert ErrorModel.fit(known, 1.0).chances(harder).mean() == pytest.approx(harder["wrong"].mean(), abs=0.03)
    assert harder["wrong"].mean() > 2 * known["wrong"].mean()
