import re

import numpy as np
import pytest

from secondguess import UserError
from secondguess.data.label_checks import check_matching
from secondguess.data.labels import Matching, find_matching, match_labels, parse_label_map

CLASSES = ["NEGATIVE", "NEUTRAL", "POSITIVE"]
STARS = ["1 star", "2 stars", "3 stars", "4 stars", "5 stars"]


@pytest.mark.parametrize(
    ("labels", "classes", "label_map", "expected"),
    [
        (["Positive", "negative"], CLASSES, None, [2, 0]),
        (["2.00e+00", "0.0", "1"], CLASSES, None, [2, 0, 1]),
        (["bad", "Awful", "neutral"], CLASSES, "bad=negative, awful=0", [0, 0, 1]),
        (["0", "1"], CLASSES, {0: "POSITIVE", 1: 0}, [2, 0]),
        (["a,b"], CLASSES, '{"a,b": "neutral"}', [1]),
        (["1", "2", "3"], ["1", "2", "3"], None, [0, 1, 2]),
        (["0", "1", "2"], ["1", "2", "3"], None, [0, 1, 2]),
        (["us", "US"], ["US", "us"], None, [1, 0]),
        (["-1", "+1"], ["-1", "1"], None, [0, 1]),
        (["-1", "0", "1"], CLASSES, None, [0, 1, 2]),
        (["-1", "0", "1"], CLASSES, "-1=negative", [0, 1, 2]),
        (["1", "2"], ["no", "yes"], "2=yes", [0, 1]),
        (["0", "4"], ["no", "yes"], None, [0, 1]),
        (["1", "3"], CLASSES, None, [0, 2]),
        (["1", "2", "4"], STARS, None, [0, 1, 3]),
        (["1", "4", "5"], STARS, "5=5 stars", [0, 3, 4]),
        (["0", "1", "4"], STARS, None, [0, 1, 4]),
        (["spam", "not spam"], ["ham", "spam"], None, [1, 0]),
    ],
)
def test_labels_find_their_classes(labels, classes, label_map, expected):
    mapping = match_labels(labels, classes, parse_label_map(label_map))
    assert [mapping[label] for label in labels] == expected


def test_an_unknown_label_lists_both_sets():
    with pytest.raises(
        UserError, match=r"no class for 'mixed'.*'mixed', 'positive'.*'NEGATIVE', 'NEUTRAL'.*--label-map"
    ):
        match_labels(["positive", "mixed"], CLASSES, {})


@pytest.mark.parametrize(
    ("label_map", "message"), [("a=SAD", "names 'SAD'"), ("a", "cannot be read"), ("{a", "cannot be read")]
)
def test_a_bad_label_map_is_refused(label_map, message):
    with pytest.raises(UserError, match=message):
        match_labels(["a"], CLASSES, parse_label_map(label_map))


@pytest.mark.parametrize(
    ("labels", "label_map", "hint"),
    [("01", "0=POSITIVE", "0=POSITIVE,1=CLASS"), ("0123", "3=POSITIVE", "3=POSITIVE,0=CLASS,1=CLASS,2=CLASS")],
)
def test_a_partial_map_lets_no_number_fall_through_to_its_position(labels, label_map, hint):
    with pytest.raises(UserError, match=f"--label-map={hint},"):
        match_labels(labels, CLASSES, parse_label_map(label_map))


def test_a_contradicted_numbering_is_refused_with_the_map_that_fits():
    predictions = np.arange(90) % 3
    labels = (predictions + 1) % 3
    with pytest.raises(UserError, match="another order") as refusal:
        check_matching(find_matching("012", CLASSES, {}), labels, predictions, CLASSES)
    mapping = match_labels("012", CLASSES, parse_label_map(re.search(r"--label-map=(\S+),", str(refusal.value))[1]))
    assert [mapping[str(label)] for label in labels] == predictions.tolist()
    (warning,) = check_matching(find_matching("012", CLASSES, {n: n for n in "012"}), labels, predictions, CLASSES)
    assert "100% instead of 0%" in warning


def test_a_scale_that_the_predictions_do_not_bear_out_is_not_guessed():
    labels, predictions = np.random.default_rng(0).integers(3, size=(2, 300))
    with pytest.raises(UserError, match="-1=NEGATIVE,0=NEUTRAL,1=POSITIVE"):
        check_matching(find_matching(["-1", "0", "1"], CLASSES, {}), labels, predictions, CLASSES)


@pytest.mark.parametrize(("classes", "rows"), [(2, 400), (3, 100), (300, 600)])
def test_a_model_that_guesses_contradicts_nothing(classes, rows):
    labels, predictions = np.random.default_rng(0).integers(classes, size=(2, rows))
    assert check_matching(Matching({}, "positions"), labels, predictions, list(map(str, range(classes)))) == []


def test_a_model_that_gives_one_answer_contradicts_nothing():
    labels = (np.arange(500) % 10 > 0).astype(int)
    assert check_matching(Matching({}, "positions"), labels, 0 * labels, ["no", "yes"]) == []
