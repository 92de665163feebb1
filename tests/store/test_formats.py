"""What earlier releases stored. Never regenerate a fixture: add one for each new format."""

import json
import shutil
from pathlib import Path

import pytest
from starlette.testclient import TestClient

import secondguess
from secondguess.studies.rating.app import make_app
from tests.damage import flip
from tests.dashboard.test_pages import PAGES, visit, words
from tests.samples import reviews, save, tiny_model
from tests.tickets import tickets

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.mark.slow
def test_format_1_opens_whole(workspace):
    shutil.copytree(FIXTURES / "format_1", workspace / "cached_runs" / "old")
    run = secondguess.show("old")
    summary, first = run.summary(), run.to_frame().iloc[0]
    assert (summary["status"], summary["accuracy"], len(summary["estimators"])) == ("complete", 0.85, 8)
    assert summary["estimators"]["sue"]["e_aurc"] == pytest.approx(0.116243068)
    assert first[["text", "label", "shop", "price"]].tolist() == [
        "was phone kettle the a the my quite quick",
        "positive",
        "south",
        46,
    ]
    assert first[["confidence", "u_sue"]].tolist() == pytest.approx([0.989720909, 0.159237850])
    assert (run.logits.shape, run.embeddings.shape) == ((160, 3), (160, 32))
    assert all(visit(page).get("plotly_chart") for page in PAGES if page not in ("saliency", "review"))
    assert all(first["text"] in words(visit(page, row="0")) for page in ("saliency", "try_it", "review"))
    assert "Repeat the analysis to add them" in words(visit("failures"))


@pytest.mark.slow
def test_format_2_opens_whole(workspace):
    shutil.copytree(FIXTURES / "format_2", workspace / "cached_runs" / "old")
    run = secondguess.show("old")
    assert (run.status, run.is_tatu, run.variants[-1], list(run.shifts)) == ("complete", True, "tatu", ["attack"])
    assert run.probabilities(variant="tatu")[0].tolist() == pytest.approx([0.0241210168, 0.0067341487, 0.9691448345])
    assert run.attention(0).top(1)[0] == pytest.approx(("quick", 0.92630011, 0, 36, 41))
    assert run.shifted_rows("attack")["outcome"].value_counts().to_dict() == {
        "failed": 10,
        "flipped": 7,
        "already wrong": 3,
    }
    assert all(visit(page).get("plotly_chart") for page in PAGES if page != "review")


def test_format_3_opens_whole(workspace):
    shutil.copytree(FIXTURES / "format_3", workspace / "cached_runs" / "old")
    run = secondguess.show("old")
    figures, shap = run.summary()["saliency"]["shap"], run.saliency_map(10, "shap")
    assert (figures["comprehensiveness"], figures["plausibility"]) == pytest.approx((0.50632687, 1))
    assert (shap.top(1)[0], shap.base_value) == (
        pytest.approx(("grey", 0.02151265, 0, 17, 21)),
        pytest.approx(0.9835186),
    )
    assert run.saliency_map(10, "attention").heads.shape == (2, 4)
    assert words(visit("saliency", row="10")).count("Not computed") == 1  # Soft deletion is newer.


def test_format_4_opens_whole(workspace):
    """It has a decision threshold, and no labels, texts, embeddings or model."""
    shutil.copytree(FIXTURES / "format_4", workspace / "cached_runs" / "old")
    frame = secondguess.show("old").to_frame()
    assert frame["prediction"].tolist() == ["ham", "spam", "spam", "ham"]
    assert frame["confidence"].tolist() == pytest.approx([0.9, 0.35, 0.9, 0.8])
    assert frame[["text", "label"]].isna().all().all()
    assert all(visit(page).get("plotly_chart") for page in ("overview", "failures"))


def test_format_5_opens_whole_and_its_checksums_hold(workspace):
    folder = shutil.copytree(FIXTURES / "format_5", workspace / "cached_runs" / "old")
    run = secondguess.show("old")
    assert (run.status, run.logits.shape, list(run.shifts)) == ("complete", (12, 3), ["typos"])
    assert sum(run.saliency_map(position, "random") is not None for position in range(12)) == 1
    flip(next(folder.glob("stages/outputs-*/logits.npy")))
    with pytest.raises(secondguess.UserError, match=r"logits\.npy is missing or damaged"):
        secondguess.show("old")


def test_format_6_opens_whole_with_its_warnings(workspace):
    shutil.copytree(FIXTURES / "format_6", workspace / "cached_runs" / "old")
    run = secondguess.show("old")
    assert (run.status, run.logits.shape, list(run.shifts)) == ("complete", (12, 3), ["typos"])
    assert sum(run.saliency_map(position, "random") is not None for position in range(12)) == 1
    assert run.summary()["warning_codes"] == ["few_test_rows", "no_temperature", *["left_out"] * 3]


@pytest.mark.slow
def test_a_run_without_checksums_can_be_added_to(run, model_folder, data_file):
    """Today's run, written as format 4 wrote it."""
    of_its_day = {"rows": 3, "failures": 1, "methods": "attention,shap,occlusion", "progress": False}
    explained_run = secondguess.explain(run, **of_its_day)
    folder, added = explained_run.folder, ("checksum", "crc32", "command", "is_addition", "settings", "messages")

    def without(record):
        return {key: value for key, value in record.items() if key not in added}

    for path in [*folder.glob("stages/*/stage.json"), *folder.glob("maps/*/*.json")]:
        path.write_text(json.dumps(without(json.loads(path.read_text()))))
    stages = {name: without(record) for name, record in explained_run.manifest["stages"].items()}
    (folder / "manifest.json").write_text(json.dumps(explained_run.manifest | {"format_version": 4, "stages": stages}))
    (folder / "manifest.backup.json").unlink()
    secondguess.attack("reviews", kinds="typos", rows=5, progress=False)
    secondguess.explain("reviews", **of_its_day)
    secondguess.sweep("reviews", penalties=0.1, atoms=8, shares=0.4, mc_passes=0, progress=False)
    secondguess.analyze(model_folder, data_file, name="reviews", mc_passes=3, progress=False)
    run = secondguess.show("reviews")
    assert all(
        run.stage(name).record.crc32 is None and run.stage(name).key == one["key"] for name, one in stages.items()
    )
    assert (run.manifest["format_version"], list(run.shifts), len(run.sweep)) == (7, ["typos"], 1)


def test_judgements_of_format_1_open_whole_and_their_links_still_work(workspace):
    """The raters in it are simulated."""
    shutil.copy(FIXTURES / "judgements_format_1.sqlite", workspace / "judgements.sqlite")
    found = secondguess.study.results("old")
    assert found.means["mean"][:2].tolist() == pytest.approx([3.8, 2.0666667])
    assert (len(found.study.answers), found.comments["comment"].tolist()) == (35, ["a simulated comment"])
    assert found.study.summary()["excluded"] == [6]
    page = TestClient(make_app(found.study.database)).get("/r/e0109823759a901ce217445fafc774d460a99e55c3ba5612").text
    assert "Item 2 of 10" in page
    assert '<mark class="l9">very</mark>' in page


def test_judgements_of_format_1_are_read_unchanged_and_migrate_at_the_first_mark(run, workspace):
    path = shutil.copy(FIXTURES / "judgements_format_1.sqlite", workspace / "judgements.sqlite")
    before, review = secondguess.study.results("old").summary(), secondguess.review(run)
    assert review.marks.empty
    assert path.read_bytes() == (FIXTURES / "judgements_format_1.sqlite").read_bytes()
    review.mark(0, "ambiguous")
    assert (review.marks.index.tolist(), secondguess.study.results("old").summary()) == ([0], before)


def test_judgements_of_format_2_find_their_rows(workspace):
    """The marks in it are made up."""
    shutil.copy(FIXTURES / "judgements_format_2.sqlite", workspace / "judgements.sqlite")
    shutil.copytree(FIXTURES / "format_1", workspace / "cached_runs" / "old")
    assert secondguess.review("old").marks[["verdict", "label", "note"]].to_numpy().tolist() == [
        ["wrong_label", "neutral", "a simulated note"],
        ["ambiguous", "positive", ""],
        ["model_error", "neutral", ""],
    ]


@pytest.mark.parametrize(
    ("key", "uncertainty"),
    [("md", 15.52652), ("sue", -0.0916789), ("knn", 0.04), ("class_rate", 0.227848), ("combined", 0.0297295)],
)
def test_a_gate_of_format_1_decides_as_it_did(key, uncertainty):
    model, tokenizer = tiny_model()
    gate = secondguess.load(FIXTURES / "gate_format_1" / key, gate_model=model, tokenizer=tokenizer)
    (found,) = gate.predict("the lamp was lovely")
    assert (found.prediction, found.decision) == ("positive", "accept")
    assert (found.confidence, found.uncertainty) == pytest.approx((0.7021117, uncertainty), rel=1e-4)


@pytest.mark.parametrize(("fixture", "decision"), [("gate_format_1/md", "defer"), ("gate_format_2", "accept")])
def test_only_a_gate_that_recorded_cut_texts_accepts_one(fixture, decision):
    model, tokenizer = tiny_model()
    gate = secondguess.load(FIXTURES / fixture, gate_model=model, tokenizer=tokenizer)
    (found,) = gate.predict("the lamp was lovely " * 200)
    assert (found.truncated, found.decision) == (True, decision)


@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.slow
def test_an_old_run_keeps_its_splits_when_it_is_analysed_again(workspace, version):
    old = secondguess.Run(shutil.copytree(FIXTURES / f"format_{version}", workspace / "cached_runs" / "old"))
    before, (model, tokenizer) = old.to_frame(), tiny_model()
    for _ in range(2):
        data = before[["text", "label"]][::-1]
        again = secondguess.analyze(
            model, data, tokenizer=tokenizer, name="old", mc_passes=0, seed=old.manifest["seed"]
        )
        assert again.to_frame()["split"][::-1].tolist() == before["split"].tolist()


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_run_of_any_format_gives_a_gate(tmp_path, version):
    assert secondguess.gate(secondguess.Run(FIXTURES / f"format_{version}"), risk=0.9, out=tmp_path / "gate").out


def test_a_trained_model_of_format_1_keeps_its_record(tmp_path):
    """The weights are transformers' own format, so the fixture has only our files."""
    folder = save(shutil.copytree(FIXTURES / "model_format_1", tmp_path / "model"), *tiny_model())
    trusted = secondguess.load(folder)
    assert (trusted.is_tatu, trusted.temperature) == (True, pytest.approx(0.90711632))
    assert len(trusted.predict("lamp " * 40 + "lovely")[0].saliency.words) == 14
    assert len(secondguess.Training(folder).curves) == 8
    seen = reviews(20).assign(
        text=lambda rows: ["VERY AGAIN IS RATHER TODAY PHONE THE KETTLE NOT LOVELY", *("other " + rows["text"][1:])]
    )
    assert "trained on 1 of these 20 rows" in secondguess.analyze(folder, seen, mc_passes=0).summary()["warnings"][0]


def test_judgements_of_format_3_keep_their_pins(workspace):
    shutil.copy(FIXTURES / "judgements_format_3.sqlite", workspace / "judgements.sqlite")
    shutil.copytree(FIXTURES / "format_3", workspace / "cached_runs" / "old")
    page = secondguess.report("old", out=workspace / "r.html", failures=0).read_text()
    assert all(part in page for part in ("A made-up caption", ">grey</span>", "<h4>Row 10</h4>"))
    assert "computed again" not in words(app := visit("report"))
    assert len(app.get("plotly_chart")) == 1


def test_a_sweep_of_format_4_opens(workspace):
    shutil.copytree(FIXTURES / "format_4_sweep", workspace / "cached_runs" / "old")
    cells = secondguess.show("old").sweep
    assert (cells["chosen"].sum(), (cells["skipped"] != "").sum(), len(cells)) == (1, 5, 7)
    assert "On dev, SUE does best" in words(visit("risk"))


def test_judgements_of_format_4_keep_their_hypotheses(workspace):
    shutil.copy(FIXTURES / "judgements_format_4.sqlite", workspace / "judgements.sqlite")
    shutil.copytree(FIXTURES / "format_6_problems", workspace / "cached_runs" / "old")
    found = secondguess.problems("old")
    assert [(one.id, one.name) for one in found.hypotheses] == [("H1", "Texts with “pizza”, where desk=north")]
    assert [(one.name, one.cause["kind"]) for one in found] == [("Texts of the class “hotels”", "training_labels")]
    assert secondguess.audit("old").ranking(1)["suggested"].tolist() == ["hotels"]
    assert secondguess.problems("old", about="airport").hypotheses[0].rows


def test_a_gate_of_format_3_decides_as_it_did():
    model, tokenizer = tiny_model()
    gate = secondguess.load(FIXTURES / "gate_format_3", gate_model=model, tokenizer=tokenizer)
    known, foreign = gate.predict(["the lamp was really lovely", "die Lampe war wunderschön"])
    assert (known.prediction, known.uncertainty) == ("positive", pytest.approx(0.4424285, rel=1e-3))
    assert (foreign.reason, len(foreign.shortlist)) == ("unfamiliar_language", 3)


@pytest.mark.parametrize(("version", "kept"), [(5, 0), (6, 1)])
def test_later_judgements_keep_their_batches_and_their_suite(workspace, version, kept):
    shutil.copy(FIXTURES / f"judgements_format_{version}.sqlite", workspace / "judgements.sqlite")
    shutil.copytree(FIXTURES / "format_6_problems", workspace / "cached_runs" / "old")
    assert len(secondguess.suite("old", add=9).to_frame()) == kept + 1
    assert "for the latest batch, “new.csv”" in words(visit("gates"))


def keywords(texts):
    """The model of the run of format 7 and of the gate of format 4, which know it by its code and its answers."""
    return [
        [0.1 + 0.7 * (cue in text) + 0.01 * len(text.split()) for cue in ("broken", "slow", "lovely")] for text in texts
    ]


def test_a_multi_label_run_of_format_7_opens_whole(workspace):
    shutil.copytree(FIXTURES / "format_7", workspace / "cached_runs" / "old")
    (run := secondguess.show("old")).verify(thorough=True)
    assert (run.task.thresholds, run.summary()["kind"]) == ((0.5, 0.4, 0.5), "function")
    assert run.to_frame()["label"].tolist() == [one.replace(";", "; ") or "(none)" for one in tickets(200)[0]["labels"]]
    assert "gets every label right" in words(visit())
    assert secondguess.explain(run, rows=1, methods="occlusion", model=keywords, progress=False).saliency


def test_a_gate_of_format_4_decides_as_it_did():
    (found,) = secondguess.load(FIXTURES / "gate_format_4", gate_model=keywords).predict("the slow lamp is broken")
    assert (found.prediction, found.uncertainty) == (["damage", "delay"], pytest.approx(0.32, abs=0.005))
