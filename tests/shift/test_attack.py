"""Shifted sets in runs. The attack's own models are stood in for; tests/shift tries the real ones."""

import json
import shutil
from unittest.mock import Mock

import numpy as np
import pytest
import tokenizers
import transformers
from scipy.special import softmax
from sklearn.metrics import brier_score_loss, roc_auc_score

import secondguess
from secondguess import UserError
from secondguess.metrics.shift import score_movement
from secondguess.shift import adversary
from secondguess.shift import findings as shift_findings
from secondguess.shift.scoring import ShiftScoring
from secondguess.store.workspace import locked
from tests.samples import CLASSES, plain_logits, reviews, save, tiny_model, tiny_tokenizer, trained_model

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("toy_attack")]


def attack(run="reviews", **options):
    return secondguess.attack(run, progress=False, **{"rows": 60} | options)


def analyze(model, data, **options):
    return secondguess.analyze(model, data, progress=False, **{"name": "reviews", "mc_passes": 3} | options)


def test_the_attacked_set_keeps_every_row_and_agrees_with_plain_transformers(run, model_folder):
    attacked = attack()
    rows, results = attacked.shifted_rows("attack"), attacked.shifts["attack"]
    model = transformers.AutoModelForSequenceClassification.from_pretrained(model_folder)
    probabilities = softmax(plain_logits(model, tiny_tokenizer(segments=True), rows["text"]), axis=1)
    was_right, is_right = rows["original_prediction"] == rows["label"], rows["prediction"] == rows["label"]

    assert list(attacked.shifts) == ["attack", "typos", "casing"]
    assert rows["prediction"].tolist() == [CLASSES[top] for top in probabilities.argmax(axis=1)]
    assert set(rows["outcome"]) == {"flipped", "failed", "already wrong"}
    assert ((rows["outcome"] == "flipped") == (was_right & ~is_right)).all()
    assert (rows["text"] == rows["original"])[~was_right].all()
    assert set(run.to_frame().set_index("row").loc[rows["row"], "split"]) == {"test"}
    assert results["attack"]["success_rate"] == pytest.approx(1 - is_right.sum() / was_right.sum())
    assert [results[side]["accuracy"] for side in ("clean", "shifted")] == pytest.approx(
        [was_right.mean(), is_right.mean()]
    )
    brier = brier_score_loss(rows["label"], probabilities, labels=CLASSES)
    assert results["shifted"]["calibration"]["raw"]["brier"] == pytest.approx(brier, abs=0.01)
    assert results["attack"]["check"]["contradictory"] == rows["contradicts"].sum() > 0


def test_unchanged_texts_get_the_runs_own_scores(model_folder, data_file):
    options = {"reference": reviews(200, seed=5), "precision": "fp32", "mc_passes": 0}
    test = analyze(model_folder, data_file, **options).to_frame().query("split == 'test'")
    run = analyze(model_folder, data_file, shift=test[["text", "label"]], **options)
    scores = [f"u_{key}" for key in run.estimators]
    np.testing.assert_allclose(run.shifted_rows("file_the_DataFrame")[scores], test[scores], rtol=1e-3, atol=1e-6)
    for side in ("clean", "shifted"):
        for variant, figures in run.evaluation["calibration"].items():
            assert run.shifts["file_the_DataFrame"][side]["calibration"][variant] == pytest.approx(figures, abs=1e-5)


def test_movement_is_the_auroc_of_shifted_against_clean(run):
    attacked = attack(kinds="typos")
    rows = attacked.shifted_rows("typos")
    clean = run.to_frame().set_index("row").loc[rows["row"]]
    assert list(attacked.shifts["typos"]["movement"]) == list(run.estimators)
    for key, moved in attacked.shifts["typos"]["movement"].items():
        scores = np.concatenate([clean[f"u_{key}"], rows[f"u_{key}"]])
        assert moved["auroc"] == pytest.approx(roc_auc_score(np.arange(120) >= 60, scores))


def test_texts_that_the_model_cannot_tell_apart_move_no_estimator(data_file, tmp_path):
    uncased = tiny_tokenizer()
    uncased.backend_tokenizer.normalizer = tokenizers.normalizers.Lowercase()
    analyze(save(tmp_path / "uncased", tiny_model()[0], uncased), data_file)
    attacked = attack(kinds="casing")
    assert shift_findings.movement(attacked, "casing").startswith("No estimator")
    assert score_movement([0] * 30 + [1] * 70, [0] * 30 + [1] * 70)["median"] == pytest.approx(0.5)


def test_runs_share_one_set_or_replay_anothers(run, tatu_folder, data_file):
    analyze(tatu_folder, data_file, name="tatu", mc_passes=0)
    first, second = attack(shared_with="tatu", kinds="synonyms"), secondguess.show("tatu")
    shared, own = set(first.shifted_rows("shared")["text"]), [r.shifted_rows("attack")["text"] for r in (first, second)]
    assert shared == set(second.shifted_rows("shared")["text"]) == {*own[0][::2], *own[1][1::2]}
    assert first.shifts["shared"]["texts"] == second.shifts["shared"]["texts"]
    assert "tatu" in second.shifts["shared"]["shifted"]["calibration"]

    replayed = attack("tatu", replay="reviews")
    (key,) = set(replayed.shifts) - set(second.shifts)
    assert replayed.shifted_rows(key)["text"].tolist() == own[0].tolist()
    assert replayed.shifts[key]["texts"] == first.shifts["attack"]["texts"]


def test_a_replay_leaves_out_rows_that_the_run_was_fitted_on(run, model_folder, data_file):
    attack(kinds="synonyms")
    other = attack(analyze(model_folder, data_file, name="other", seed=1, mc_passes=0), replay="reviews")
    ((key, results),) = other.shifts.items()
    assert set(other.to_frame().set_index("row").loc[other.shifted_rows(key)["row"], "split"]) == {"test"}
    assert results["warnings"][0].startswith(f"{60 - results['rows']} attacked texts are left out")


def test_an_attack_outlives_a_new_analysis_of_the_same_rows(run, model_folder, data_file):
    before = attack(kinds="synonyms").shifted_rows("attack")
    again = analyze(model_folder, data_file, mc_passes=0, sue_atoms=8)
    assert again.shifted_rows("attack")["text"].equals(before["text"])
    assert list(again.shifts["attack"]["movement"]) == list(again.estimators)
    assert analyze(model_folder, data_file, seed=1).shifts == {}


def test_a_stopped_attack_resumes(run, monkeypatch):
    search, sizes = adversary.search_rows, []

    def counted(classifier, rows, *arguments, **options):
        sizes.append(len(rows))
        if len(sizes) == 2:
            raise KeyboardInterrupt
        return search(classifier, rows, *arguments, **options)

    monkeypatch.setattr(adversary, "search_rows", counted)
    with pytest.raises(KeyboardInterrupt):
        attack()
    assert list(secondguess.show("reviews").shifts) == ["typos", "casing"]
    assert attack().shifts == attack().shifts
    assert sizes == [50, 10, 10]


@pytest.mark.parametrize("long", ["start", "ends"])
def test_only_words_that_the_model_reads_are_changed(model_folder, long):
    data = reviews(80, negated=0)
    middle = " the lamp is a chair" + " the lamp was quick" * 60 + " "
    data["text"] = (
        data["text"].str.split().str[-1] + " today again " + data.index.astype(str) + middle + "very very very very"
    )
    rows = attack(analyze(model_folder, data, long=long, max_length=10, mc_passes=0), kinds="synonyms").shifted_rows(
        "attack"
    )
    assert (rows["text"] != rows["original"]).any()
    assert rows["text"].str.contains(middle).all()


def test_a_model_from_memory_or_a_moved_one_must_be_given(model_folder, tatu_folder, data_file, tmp_path):
    model, tokenizer = trained_model()
    analyze(model, data_file, tokenizer=tokenizer, mc_passes=0)
    with pytest.raises(UserError, match=r"cannot be found\. Give it with --model"):
        attack(kinds="casing")
    with pytest.raises(UserError, match="is not the model that the run"):
        attack(kinds="casing", model=tatu_folder)
    assert "casing" in attack(kinds="casing", model=model, tokenizer=tokenizer).shifts

    analyze(shutil.copytree(model_folder, tmp_path / "here"), data_file, mc_passes=0)
    assert "typos" in attack(kinds="typos", model=(tmp_path / "here").rename(tmp_path / "there")).shifts


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kinds": "emoji"}, "--kinds takes synonyms, typos, casing"),
        ({"rows": 0}, "--rows must be 1 or more"),
        ({"min_similarity": 1.5}, "--min-similarity must be from 0"),
        ({"replay": "reviews"}, "take other runs than RUN"),
        ({"shared_with": "missing"}, "has no run 'missing'"),
        ({"shift": reviews(20).assign(label="odd")}, "no class for 'odd'"),
    ],
)
def test_a_mistake_changes_nothing(run, options, message):
    with pytest.raises(UserError, match=message):
        attack(**options)
    assert secondguess.show("reviews").manifest == run.manifest


def test_a_run_that_was_analysed_anew_must_be_opened_again(run, tatu_folder, data_file):
    run.to_frame()
    analyze(tatu_folder, data_file)
    with pytest.raises(UserError, match="analysed anew"):
        attack(run, kinds="typos")


def test_a_file_is_read_as_the_user_says_and_its_flaws_are_reported(tatu_folder, data_file, training_rows):
    analyze(tatu_folder, data_file, max_length=8, mc_passes=0)
    rows = training_rows[:40].rename(columns={"text": "a", "label": "b"}).assign(b=lambda rows: rows["b"].str[:3])
    options = {"text": "a", "label": "b", "label_map": {name[:3]: name for name in CLASSES}}
    (results,) = attack(shift=rows, **options).shifts.values()
    assert results["rows_cut"] == (rows["a"].str.split().str.len() > 6).sum()
    assert results["warnings"] == ["The model was trained on 40 rows of the DataFrame."]


def test_a_run_is_unfinished_until_its_shifted_file_is_measured(model_folder, data_file, monkeypatch):
    monkeypatch.setattr(ShiftScoring, "measure", Mock(side_effect=KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        analyze(model_folder, data_file, mc_passes=0, shift=reviews(30))
    assert secondguess.show("reviews").status == "stopped"


def test_a_busy_run_is_left_alone(run):
    with locked(run.folder), pytest.raises(UserError, match="Another command is working"):
        attack()


def test_the_command(run, tmp_path, cli):
    reviews(50, seed=8).to_csv(tmp_path / "later.csv", index=False)
    status, out, log = cli("attack", "reviews", "--kinds", "typos", "--shift", tmp_path / "later.csv", "--rows", 30)
    assert status == 0, log
    assert all(word in out for word in ("later.csv", "Typos", "Head dropout"))
    found = json.loads(cli("show", "reviews", "--json")[1])["shifts"]
    assert {key: results["rows"] for key, results in found.items()} == {"file_later_csv": 50, "typos": 30}
