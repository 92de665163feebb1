import json

import numpy as np
import pandas as pd
import pytest

import secondguess
from secondguess import UserError

TRUE = ["bad", "good", "fine"] * 20
OTHER = ["good"] * 10 + TRUE[10:]
TEXTS = [f"this is text {i}" for i in range(60)]


def inspect(options=None, **columns):
    return secondguess.inspect(pd.DataFrame({"text": TEXTS} | columns), **options or {})


def read(tmp_path, records, **options):
    (path := tmp_path / "export.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    return secondguess.inspect(path, **options)


@pytest.mark.parametrize("usual", ["label", "sentiment"])
@pytest.mark.parametrize(
    "truth", ["true_label", "gold", "gold_label", "ground_truth", "y_true", "actual", "humanLabel"]
)
def test_a_column_named_as_the_truth_beats_a_plain_one(usual, truth):
    assert inspect(**{usual: OTHER, truth: TRUE})["label"] == truth


@pytest.mark.parametrize(
    "columns",
    [
        {"label": OTHER, "annotator": TRUE},
        {"gold": TRUE, "actual": OTHER},
        {"category": ["a", "b"] * 30, "sentiment": TRUE},
        {"label": pd.factorize(pd.Series(OTHER))[0], "true_label": TRUE},
        {"label": [0, 1] * 30, "my_label": [0, 0, 1] * 20},
    ],
)
def test_two_columns_that_could_be_the_label_are_both_named(columns):
    with pytest.raises(UserError, match="could each be the label") as refusal:
        inspect(**columns)
    assert all(f"'{name}'" in str(refusal.value) for name in columns)


@pytest.mark.parametrize(
    "others",
    [
        {"predicted_label": OTHER},
        {"label_id": [0, 1, 2] * 20},
        {"label1": OTHER, "label2": OTHER},
        {"original_label": OTHER},
        {"category": ["a", "b"] * 30, "correct": [True, False] * 30, "actual_price": [1, 2] * 30},
    ],
)
def test_other_columns_are_no_rivals(others):
    assert (found := inspect(label=TRUE, **others))["label"] == "label"
    assert found["warnings"] == []


def test_a_column_of_predictions_is_never_guessed():
    assert inspect(prediction=TRUE)["label"] is None


@pytest.mark.parametrize(
    "cells",
    [
        [[label] for label in TRUE],
        [str([label]) for label in TRUE],
        [{"choices": [label]} for label in TRUE],
        [f"__label__{label}" for label in TRUE],
    ],
)
def test_a_wrapped_label_is_that_label(cells):
    assert inspect(label=cells)["classes"] == {"bad": 20, "good": 20, "fine": 20}


def test_one_hot_labels_are_the_column_or_position_of_the_one():
    dummies = pd.get_dummies(pd.DataFrame({"mood": TRUE}))
    assert inspect(**dummies)["classes"] == {"bad": 20, "good": 20, "fine": 20}
    assert inspect({"label": "mood_bad,mood_good"}, **dummies)["classes"] == {"bad": 20, "good": 20}
    assert inspect(label=np.eye(3)[[2, 0, 0] * 20].tolist())["classes"] == {"0": 40, "2": 20}


@pytest.mark.parametrize("odd", ["-", "?", "N/A", "bad#good", ["bad", "good"], []])
def test_a_row_with_no_one_label_is_set_aside(odd):
    found = inspect(label=[odd, *TRUE[1:]])
    assert found["classes"] == {"good": 20, "fine": 20, "bad": 19}
    assert found["warnings"][0].startswith("1 row of")


@pytest.mark.parametrize(
    "labels", [["+", "-", "0"], ["-", "spam"], ["-1", "0", "1"], ["C#", "C", "F#"], [".", ",", "?"]]
)
def test_a_class_that_looks_like_a_mark_stays(labels):
    assert set(inspect(label=labels * (60 // len(labels)))["classes"]) == set(labels)


def test_ignored_labels_are_set_aside(cli, tmp_path):
    pd.DataFrame({"text": TEXTS, "label": TRUE}).to_csv(path := tmp_path / "rows.csv", index=False)
    found = json.loads(cli("inspect", path, "--ignore-label", "Fine", "--ignore-label", "so-so", "--json")[1])
    assert found["classes"] == {"bad": 20, "good": 20}
    assert "'so-so', which no row" in found["warnings"][1]


def test_label_studio_gives_the_majority_of_what_was_not_cancelled(tmp_path):
    def vote(label, **flags):
        return {"result": [{"from_name": "label", "type": "choices", "value": {"choices": [label]}}], **flags}

    tasks = [
        [vote("a"), vote("b"), vote("a")],
        [vote("a", was_cancelled=True), vote("b")],
        [vote("a"), vote("a"), vote("c", ground_truth=True)],
        [vote("a"), vote("b")],
        [],
    ]
    records = [
        {"data": {"text": text, "label": "z"}, "annotations": votes} for text, votes in zip(TEXTS, tasks, strict=False)
    ]
    found = read(tmp_path, records)
    assert [row["label"] for row in found["examples"]] == ["a", "b", "c"]
    assert found["rows"] == 3


def test_argilla_gives_only_submitted_responses(tmp_path):
    records = [
        {"text": text, "label.responses": ["a", "b"], "label.responses.status": statuses, "label.suggestion": "c"}
        for text, statuses in zip(
            TEXTS, [["submitted", "discarded"], ["draft", "submitted"], ["draft"] * 2], strict=False
        )
    ]
    assert read(tmp_path, records)["classes"] == {"a": 1, "b": 1}


@pytest.mark.parametrize(
    ("labels", "expected"),
    [("aaaa", {"a": 2, "not a": 1}), ("abba", {"a": 2, "b": 1}), ("abca", {"a": 1, "c": 1})],
)
def test_what_prodigy_rejected_or_skipped_is_no_label(tmp_path, labels, expected):
    answers = ["accept", "reject", "accept", "ignore"]
    records = [{"text": t, "label": label, "answer": a} for t, label, a in zip(TEXTS, labels, answers, strict=False)]
    assert read(tmp_path, records)["classes"] == expected
