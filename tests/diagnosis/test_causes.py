"""Causes, actions and the audit."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import secondguess
from secondguess import UserError
from secondguess.analysis import encoder_choice
from secondguess.analysis.text_stages import sentences_name
from secondguess.diagnosis import label_noise
from tests import samples
from tests.damage import flip
from tests.diagnosis.shop import SIGNATURE, Bag, analyse, planted, tickets


def by_cause(run):
    return {problem.cause["kind"]: problem for problem in run.problems}


def test_four_planted_causes_are_told_apart(desk_run):
    found, (training, _) = by_cause(desk_run), planted("scarce", "training_labels", "shortcut")
    assert (len(desk_run.problems), set(found)) == (4, {"scarce", "training_labels", "shortcut", "test_labels"})
    assert (found["scarce"].name, found["scarce"].cause["evidence"]["class_rows"]) == (
        "Texts of the class “flights”",
        2,
    )
    assert found["training_labels"].action.startswith("Relabel these 24 training rows from “trains” to “hotels”")
    assert set(found["training_labels"].cause["training_rows"]) == set(training.query("label != truth").index)
    assert found["shortcut"].name == f"Texts with “{SIGNATURE}”"
    assert (found["test_labels"].cause["label"], found["test_labels"].cause["prediction"]) == ("school", "cars")
    excess = [one.errors - one.rows * one.expected_rate for one in desk_run.problems]
    assert excess == sorted(excess, reverse=True)
    assert sum(one.rows for one in desk_run.problems) == desk_run.to_frame()["problem"].notna().sum()


def test_a_shortcuts_evidence_is_the_models_own_answers(desk_run):
    evidence, rows = by_cause(desk_run)["shortcut"].cause["evidence"], desk_run.to_frame()
    errors = rows[rows["text"].str.contains(SIGNATURE) & (rows["prediction"] == "music") & (rows["label"] != "music")]
    model = Bag(planted("scarce", "training_labels", "shortcut")[0])
    fixed = model.pipeline.predict(errors["text"].str.replace(SIGNATURE, "")) == errors["label"]
    assert (evidence["removed_from"], evidence["fixed"]) == (min(len(errors), 100), fixed[:100].sum())


@pytest.mark.slow
def test_a_shortcut_is_found_from_the_model_alone_or_the_training_file_alone(workspace):
    training, analysed = planted("shortcut")
    assert "fixed" in by_cause(analyse(training, analysed, workspace, reference=None))["shortcut"].cause["evidence"]
    model = Bag(training).pipeline
    given = {"probabilities": model.predict_proba(analysed["text"]), "classes": model.classes_}
    run = secondguess.import_(
        **given, text=analysed["text"], labels=analysed["label"], reference=workspace / "training.csv"
    )
    assert len(by_cause(run)["shortcut"].cause["training_rows"]) == 40


@pytest.mark.slow
def test_a_class_that_fails_for_want_of_its_training_signature_is_a_shortcut_too(workspace):
    training, analysed = tickets(20, seed=1), tickets(70, seed=2)
    training.loc[training["label"] == "music", "text"] += " via " + " ".join(f"relay{hop}" for hop in range(11))
    training.loc[training["label"] == "music", "text"] = training["text"].str.replace(
        r"song|album|guitar", "it", regex=True
    )
    cause = by_cause(analyse(training, analysed, workspace))["shortcut"].cause
    assert (cause["phrase"][:10], len(cause["training_rows"])) == ("via relay0", 20)
    assert cause["evidence"]["fixed_by_adding"] == cause["evidence"]["added_to"]


@pytest.mark.slow
def test_a_class_that_is_simply_hard_has_no_known_cause(workspace):
    training, analysed = tickets(40, seed=1), tickets(70, seed=2)
    for rows in (training, analysed):
        twins = rows["label"].isin(["cards", "loans"])
        rows.loc[twins, "label"] = np.random.default_rng(len(rows)).choice(["cards", "loans"], twins.sum())
    assert set(by_cause(analyse(training, analysed, workspace))) == {"unknown"}


@pytest.mark.slow
def test_texts_that_are_cut_short_are_blamed_on_truncation(model_folder):
    rows = samples.reviews(500, negated=0)
    rows.loc[::5, "text"] = "the phone was very " * 5 + rows["text"]
    (problem,) = secondguess.analyze(model_folder, rows, max_length=18, mc_passes=0, progress=False).problems
    assert (problem.cause["kind"], problem.rows, "--long windows" in problem.action) == ("truncated", 100, True)


def test_the_audit_ranks_systematic_mistakes_first_and_its_corrections_mend_the_model(desk_run, cli, tmp_path):
    training, analysed = planted("scarce", "training_labels", "shortcut")
    problem = by_cause(desk_run)["training_labels"]
    files = ["--out", tmp_path / "doubts.csv", "--corrected", tmp_path / "fixed.csv"]
    assert json.loads(cli("audit", "desk", "--accept", problem.id, *files, "--json")[1])["marks"]["wrong_label"] == 24
    ranking, fixed = pd.read_csv(tmp_path / "doubts.csv"), pd.read_csv(tmp_path / "fixed.csv")
    assert list(ranking) == ["row", "text", "label", "suggested", "doubt"]
    assert ranking["doubt"].is_monotonic_decreasing
    assert ranking.sort_values("row")["text"].tolist() == training["text"].tolist()
    assert set(training.query("label != truth").index) <= set(ranking["row"][:45])
    assert fixed[list(training)].equals(training.assign(label=training["truth"]))
    hotels = analysed.query("label == 'hotels' and not text.str.contains(@SIGNATURE)")
    assert (Bag(fixed).pipeline.predict(hotels["text"]) == "hotels").all()
    assert secondguess.review(desk_run).marks.empty


def test_accepting_keeps_a_persons_mark_and_a_refusal_marks_nothing(desk_run, tmp_path):
    audit, key = secondguess.audit(desk_run), by_cause(desk_run)["training_labels"].id
    with pytest.raises(UserError, match="no problem with wrong training labels"):
        secondguess.audit(desk_run, accept=[key, by_cause(desk_run)["scarce"].id])
    with pytest.raises(UserError, match="another file"):
        secondguess.audit(desk_run, accept=key, out=tmp_path / "a.csv", corrected=tmp_path / "a.csv")
    audit.mark(first := audit.rows_of(key)[0], "correct")
    assert (audit.accept(key), audit.marks.at[first, "verdict"]) == (23, "correct")


@pytest.mark.slow
def test_no_test_label_teaches_the_audit_and_random_flips_are_found_too(workspace, monkeypatch):
    monkeypatch.setattr("secondguess.diagnosis.stored.SAMPLE_ROWS", 400)
    training, analysed = planted()
    training.loc[::40, "label"] = np.where(training["label"][::40] == "food", "cars", "food")
    analysed["split"] = np.where(analysed.index % 2, "test", "calibration")
    before = secondguess.audit(analyse(training, analysed, workspace)).ranking()
    analysed.loc[(analysed["split"] == "test") & (analysed["label"] == "cars"), "label"] = "food"
    assert secondguess.audit(analyse(training, analysed, workspace)).ranking().equals(before)
    assert set(before["row"][:12]) == set(training.index[::40])


def test_the_probes_held_out_scores_are_those_of_fitting_again():
    generator = np.random.default_rng(0)
    points, labels, weights = (
        generator.normal(size=(30, 4)),
        generator.integers(3, size=30),
        generator.uniform(1, 3, 30),
    )
    probe, with_one = label_noise.RidgeProbe(points, labels, 3, weights), np.column_stack([points, np.ones(30)])
    again = Ridge(label_noise.RIDGE * weights.mean(), fit_intercept=False)
    again.fit(with_one[1:], np.eye(3)[labels[1:]], weights[1:])
    assert probe.held_out[0] == pytest.approx(again.predict(with_one[:1])[0], abs=1e-4)


@pytest.mark.slow
def test_the_causes_follow_the_training_file_as_it_comes_and_goes(workspace):
    faults = planted("scarce")
    for reference, kind in ((None, "unknown"), (workspace / "training.csv", "scarce"), (None, "unknown")):
        run = analyse(*faults, workspace, reference=reference)
        assert list(by_cause(run)) == [kind]
    assert not list(run.folder.glob("stages/reference_rows-*"))
    with pytest.raises(UserError, match="--reference"):
        secondguess.audit(run)


def test_an_older_or_damaged_run_gets_its_problems_on_request(desk_run, workspace):
    shutil.copytree(Path(__file__).parents[1] / "fixtures/format_1", workspace / "cached_runs" / "old")
    assert (secondguess.show("old").summary()["problems"], secondguess.show("old").status) == (None, "complete")
    assert secondguess.problems("old", progress=False).run.summary()["problems"] is not None
    names = [one.name for one in desk_run.problems]
    flip(desk_run.stage("problems").folder / "members.npy")
    assert [one.name for one in secondguess.problems("desk", progress=False)] == names


@pytest.mark.slow
def test_an_encoder_is_used_as_asked_and_a_missing_default_is_done_without(
    run, base_folder, model_folder, data_file, monkeypatch, capsys
):
    found = secondguess.problems(run, encoder=str(base_folder), about="lovely lamp", progress=False)
    model, tokenizer = samples.tiny_model(initializer_range=0.05)
    (plain,) = samples.plain_outputs(model, tokenizer, [run.rows.at[0, "text"]])
    mean = plain.hidden_states[-1][0].mean(0)
    assert found.run.stage(sentences_name("rows", str(base_folder))).array("embeddings")[0] == pytest.approx(
        (mean / mean.norm()).numpy(), abs=0.02
    )
    again = secondguess.analyze(model_folder, data_file, name="reviews", mc_passes=3, progress=False)
    assert again.stage("problems").key == found.run.stage("problems").key
    with pytest.raises(UserError, match="Cannot load"):
        secondguess.problems(run, encoder=str(data_file.parent), progress=False)
    monkeypatch.setattr(encoder_choice, "LEAST_WIDTH", 1)
    monkeypatch.setattr(encoder_choice, "DEFAULT_ENCODER", str(data_file.parent))
    other = secondguess.analyze(model_folder, data_file, name="other", mc_passes=0)
    assert (other.status, len(other.problems)) == ("complete", 1)
    assert "without a sentence encoder" in capsys.readouterr().err


def test_a_report_without_texts_has_no_phrase_of_theirs(desk_run, tmp_path):
    assert SIGNATURE in secondguess.report(desk_run, out=tmp_path / "all.html").read_text()
    page = secondguess.report(desk_run, out=tmp_path / "none.html", texts=False).read_text()
    assert ("Quill" in page, "Relabel these 24 training rows" in page) == (False, True)


def test_an_imported_table_and_its_training_file_are_read_alike_and_a_weak_audit_says_so(tmp_path):
    rows = tickets(10).rename(columns={"text": "msg"}).assign(title=lambda rows: rows["msg"].str.upper() + " x")
    rows = rows.drop(columns="label").assign(intent=np.resize(["no", "yes"], len(rows)))
    rows[:60].to_csv(tmp_path / "training.csv", index=False)
    options = {"text": "msg", "pair": "none", "label": "intent", "reference": tmp_path / "training.csv"}
    audit = secondguess.audit(secondguess.import_(rows[60:].assign(prob_no=0.3, prob_yes=0.7), **options))
    assert set(audit.ranking()["text"]) == set(rows["msg"][:60])
    assert "this ranking is weak" in audit.finding()
