"""Users' own hypotheses."""

import json

import numpy as np
import pandas as pd
import pytest

import secondguess
from secondguess import UserError
from tests.diagnosis.shop import import_with_errors, tickets

ROWS = tickets(50)


@pytest.fixture
def desk():
    return import_with_errors(ROWS, np.where(ROWS["desk"] == "north", 0.3, 0.05))


@pytest.mark.parametrize(
    ("conditions", "members", "confirmed"),
    [
        ({"where": "desk=north"}, ROWS["desk"] == "north", True),
        ({"where": "desk ~ OUT"}, ROWS["desk"] == "south", False),
        ({"where": "price>6"}, ROWS["price"] >= 7, False),
        ({"where": "desk!=South"}, ROWS["desk"] == "north", True),
        ({"where": "price=3.0"}, ROWS["price"] == 3, False),
        ({"phrase": "Card", "where": "price<=4"}, ROWS["text"].str.contains(r"\bcard\b") & (ROWS["price"] <= 4), False),
        ({"about": "an airport flight"}, ROWS["label"] == "flights", False),
    ],
)
def test_it_takes_in_the_rows_that_it_names(desk, conditions, members, confirmed):
    (found,) = secondguess.problems(desk, **conditions).hypotheses
    assert found.members.isin(ROWS.index[members]).all()
    assert found.rows >= (0.6 if "about" in conditions else 1) * members.sum()
    assert (found.confirmed, secondguess.problems(desk).hypotheses) == (confirmed, [])


def test_a_kept_one_is_tested_on_a_retrained_model_until_it_is_forgotten(desk, cli, tmp_path):
    for _ in range(2):
        status, printed, _ = cli("problems", "desk", "--where", "desk=north", "--class", "yes", "--keep")
    assert (status, printed.count("H1. “yes” texts where desk=north"), "H2" in printed) == (0, 1, False)
    labels = desk.rows["label"].to_numpy()
    import_with_errors(ROWS, 0.05, labels=labels, name="retrained", seed=3)
    import_with_errors(ROWS[:300], 0.05, name="unrelated")
    assert secondguess.problems("unrelated").hypotheses == []
    (kept,) = json.loads(cli("problems", "retrained", "--json", "--out", tmp_path / "list.csv")[1])["hypotheses"]
    assert (kept["id"], kept["confirmed"], pd.read_csv(tmp_path / "list.csv")["id"].tolist()) == ("H1", False, ["H1"])
    assert secondguess.problems(desk, forget="h1").hypotheses == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"where": "desk"}, "is no condition"),
        ({"where": "desk=west"}, "No row has 'west' in 'desk'. It has '"),
        ({"where": "shop=x"}, "It has 'desk', 'price'"),
        ({"where": "price>=high"}, "needs a number"),
        ({"where": "price>=0"}, "every row fits"),
        ({"phrase": "zeppelin", "keep": True}, "no row fits"),
        ({"phrase": " "}, "a text of 1 to 200"),
        ({"about": "the zeppelin is for my"}, "No word of"),
        ({"of_class": "maybe"}, "maybe"),
        ({"phrase": "pizza", "keep": True, "out": "list.txt"}, "Cannot tell the format"),
        ({"keep": True}, "needs a hypothesis"),
        ({"forget": "H9"}, "no hypothesis 'H9'"),
    ],
)
def test_a_mistake_is_named_and_keeps_nothing(desk_run, workspace, options, message):
    with pytest.raises(UserError, match=message):
        secondguess.problems(desk_run, **options)
    assert not (workspace / "judgements.sqlite").exists()


def test_a_description_of_a_whole_weak_class_is_compared_with_the_other_classes(desk_run):
    (found,) = secondguess.problems(desk_run, about="hotel room pillow lobby suite minibar").hypotheses
    assert (found.confirmed, found.cause["kind"]) == (True, "training_labels")


@pytest.mark.parametrize("of_class", [None, "food"])
def test_a_hypothesis_can_have_a_shortcut_as_its_cause(desk_run, of_class):
    (found,) = secondguess.problems(desk_run, phrase="Quill", of_class=of_class, keep=True).summary()["hypotheses"]
    assert found["cause"]["kind"] in (["shortcut"] if of_class is None else ["shortcut", "unknown"])
    assert ("fixed" in found["cause"]["evidence"]) == (of_class is None)
