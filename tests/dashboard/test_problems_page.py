import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import secondguess
from secondguess.analysis import atoms
from secondguess.diagnosis.results import problems_of_atoms
from tests.dashboard.test_pages import figure, markup, press, visit, words
from tests.diagnosis.shop import INTENTS, import_with_errors, tickets
from tests.samples import AWKWARD

pytestmark = pytest.mark.slow


def test_each_problem_has_a_card_a_place_on_the_map_and_its_rows_in_failures(desk_run):
    page = visit("problems", layout="PCA")
    for problem in desk_run.problems:
        assert all(part in words(page) for part in (problem.name, problem.sentence, problem.action))
        assert f"{problem.errors} of the" in words(visit("failures", problem=problem.id))
    drawn = {row for (row,) in figure(page, "problem_map")["data"][1]["customdata"]}
    assert drawn and drawn <= set(desk_run.problems[0].members)
    assert desk_run.problems[0].nearest_training["text"].iloc[0] in words(page)
    assert "4 problems hold" in words(visit("overview"))
    assert "a problem that this run does not have" in words(visit("failures", problem="P9"))


def test_a_hypothesis_is_tested_kept_and_forgotten(desk_run):
    page = visit("problems", layout="PCA")
    page = press(page, "Test")
    assert "Fill in at least one" in words(page)
    next(box for box in page.text_input if box.label == "With the phrase").set_value("pizza")
    page = press(page, "Test")
    assert "Texts with “pizza”" in words(page)
    page = press(page, "Keep it")
    (kept,) = secondguess.problems(desk_run).hypotheses
    assert f"{kept.rows} of the" in words(visit("failures", problem="H1", show="All"))
    press(page, "Forget H1")
    assert secondguess.problems(desk_run).hypotheses == []


def test_a_problems_training_rows_are_reviewed_one_by_one_or_all_at_once(desk_run):
    key = next(one.id for one in desk_run.problems if one.cause["kind"] == "training_labels")
    page = press(visit("review", file="Training rows", problem=key), "Right label")
    assert "1 row is marked, 0 with a new label" in words(page)
    assert "24 rows are marked, 23 with a new label" in words(press(page, "Relabel"))
    assert (secondguess.audit(desk_run).to_frame().eval("label != original_label")).sum() == 23


def test_a_phrase_that_looks_like_markup_stays_text():
    rows = tickets(40)
    rows.loc[::6, "text"] += f" {AWKWARD[1]} {AWKWARD[2]}"
    run = import_with_errors(rows, (rows.index % 6 == 0) * 0.8 + 0.03)
    page = visit("problems", layout="PCA")
    assert AWKWARD[1] in run.problems[0].name and run.problems[0].name in words(page)
    assert "<script>" not in markup(page) + figure(page, "problem_map")["data"][1]["name"]


def test_an_older_run_offers_to_find_them(workspace):
    shutil.copytree(Path(__file__).parents[1] / "fixtures" / "format_3", workspace / "cached_runs" / "old")
    assert "Find the problems" in [button.label for button in visit("problems").button]


def test_atoms_are_merged_and_lead_to_their_problems():
    rows = tickets(120)
    points = pd.get_dummies(rows["label"]).to_numpy() + np.random.default_rng(0).normal(0, 0.05, (len(rows), 12))
    run = import_with_errors(rows, np.where(rows["label"] == "cars", 0.6, 0.04), embeddings=points, sue_share=0.5)
    assert run.atoms["confirmed"].sum() > 1
    leading = atoms.leading_atoms(run)
    (first,) = leading.index[leading["confirmed"]]
    assert set(leading.at[first, "words"]) <= set(INTENTS["cars"].split())
    assert problems_of_atoms(run)[first] == ["P1"]
    assert f"It fires on P1: {run.problems[0].name}" in words(visit("atoms"))


def test_the_training_rows_of_a_shortcut_are_not_offered_for_relabelling(desk_run):
    key = next(one.id for one in desk_run.problems if one.cause["kind"] == "shortcut")
    assert "Relabel" not in [button.label for button in visit("review", file="Training rows", problem=key).button]
