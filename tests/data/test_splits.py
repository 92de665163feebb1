from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from secondguess.data.dataset import assign_splits, read_dataset
from secondguess.data.options import ReadOptions
from secondguess.data.splits import draw_splits


def split(frame, **options):
    dataset = read_dataset(frame, ReadOptions(**options))
    rows, warnings = assign_splits(dataset, pd.factorize(dataset.rows["file_label"])[0], seed=0)
    return rows, dataset.warnings + warnings


def test_each_class_is_divided_in_the_same_shares():
    labels = np.random.default_rng(0).permutation([0] * 970 + [1] * 30)
    splits = draw_splits(labels, np.arange(1000), seed=0)
    assert Counter(splits) == {"calibration": 400, "dev": 100, "test": 500}
    assert Counter(splits[labels == 1]) == {"calibration": 12, "dev": 3, "test": 15}


def test_large_files_cap_calibration_and_dev():
    splits = draw_splits(np.arange(50_000) % 348, np.arange(50_000), seed=0)
    assert Counter(splits) == {"calibration": 8000, "dev": 1000, "test": 41_000}


def test_the_seed_alone_decides():
    first, again, other = (draw_splits(np.zeros(100), np.arange(100), seed=seed) for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()


@given(
    st.lists(
        st.tuples(st.integers(0, 25), st.sampled_from(["", *"abcdefgh"]), st.booleans()),
        min_size=1,
        max_size=50,
    )
)
def test_equal_texts_and_groups_stay_together(lines):
    frame = pd.DataFrame(lines, columns=["number", "author", "label"])
    frame["text"] = [f"Text {n}" if label else f"text  {n} " for n, _, label in lines]
    frame["split"] = split(frame, group="author")[0]["split"]
    assert frame.groupby("number")["split"].nunique().max() == 1
    assert (frame[frame["author"] != ""].groupby("author")["split"].nunique() == 1).all()
    assert "test" in set(frame["split"])


@pytest.mark.parametrize(
    ("values", "expected", "warning"),
    [
        (["Cal", "validation", "test"], ["calibration", "dev", "test"], None),
        (["train", "test", "test"], ["calibration", "test", "test"], "--reference"),
        (["fold 1", "fold 2", "test"], None, "ordinary column"),
        (["test", "test", "test"], None, "ordinary column"),
    ],
)
def test_a_split_column_is_obeyed_or_explained(values, expected, warning):
    rows, warnings = split(pd.DataFrame({"text": [f"row {i}" for i in range(120)], "label": 0, "split": values * 40}))
    assert rows["split"].tolist() == expected * 40 if expected else Counter(rows["split"])["test"] == 60
    assert warning in warnings[0] if warning else warnings == []


def test_given_splits_that_share_a_text_are_flagged():
    _, warnings = split(pd.DataFrame({"text": ["a", "a", "b"], "label": 0, "split": ["cal", "test", "test"]}))
    assert warnings[0].startswith("2 rows share a text")
