import shlex

import numpy as np
import pytest

from secondguess import UserError
from secondguess.data.labels import better_mapping_warning, match_labels, parse_label_map

CLASSES = ["NEGATIVE", "NEUTRAL", "POSITIVE"]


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
    ("label_map", "message"), [("a=SAD", "names 'SAD'"), ("a", "Cannot read"), ("{a", "Cannot read")]
)
def test_a_bad_label_map_is_refused(label_map, message):
    with pytest.raises(UserError, match=message):
        match_labels(["a"], CLASSES, parse_label_map(label_map))


def test_the_suggested_map_restores_the_accuracy():
    predictions = np.arange(90) % 3
    labels = (predictions + 1) % 3
    warning = better_mapping_warning({"0": 0, "1": 1, "2": 2}, labels, predictions, CLASSES)
    mapping = match_labels("012", CLASSES, parse_label_map(shlex.split(warning.split("--label-map")[1])[0]))
    assert [mapping[str(label)] for label in labels] == predictions.tolist()


@pytest.mark.parametrize(("classes", "rows"), [(2, 400), (3, 100), (300, 600)])
def test_a_model_that_guesses_gets_no_suggestion(classes, rows):
    labels, predictions = np.random.default_rng(0).integers(classes, size=(2, rows))
    assert better_mapping_warning({}, labels, predictions, list(map(str, range(classes)))) is None
