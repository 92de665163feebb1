from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from secondguess.data.dataset import read_dataset
from secondguess.data.split_rows import assign_splits
from secondguess.data.splits import in_use
from secondguess.options import ReadOptions


def split(frame, seed=0, **options):
    dataset = read_dataset(frame, ReadOptions(**options))
    rows, warnings = assign_splits(dataset, seed=seed)
    return rows, dataset.warnings + warnings


def numbered(size, classes=2):
    return pd.DataFrame({"text": [f"row {i}" for i in range(size)], "label": np.arange(size) % classes})


def test_the_shares_are_four_one_and_five_tenths():
    shares = split(numbered(10_000))[0]["split"].value_counts(normalize=True)
    assert shares.to_dict() == pytest.approx({"calibration": 0.4, "dev": 0.1, "test": 0.5}, abs=0.015)


@given(st.integers(0, 1000))
@pytest.mark.slow
def test_a_split_depends_on_neither_labels_nor_order_nor_other_rows(seed):
    frame, rng = numbered(200), np.random.default_rng(seed)
    before = split(frame, seed)[0].set_index("text")["split"]
    changed = frame.sample(150, random_state=seed).assign(label=rng.integers(0, 3, 150))
    changed = pd.concat([changed, pd.DataFrame({"text": ["new one", "new two"], "label": 0})])
    after = split(changed, seed)[0].set_index("text")["split"][:150]
    assert after.equals(before[after.index])


def test_a_group_keeps_its_split_whichever_rows_it_has():
    frame = numbered(300).assign(author=[f"author {i % 60}" for i in range(300)])
    first, second = (split(part, group="author")[0]["split"].tolist() for part in (frame[:60], frame[240:]))
    assert first == second


def test_another_seed_gives_other_splits():
    first, other = (split(numbered(100), seed)[0]["split"] for seed in (1, 2))
    assert (first != other).mean() > 0.3


def test_the_caps_limit_what_is_fitted_on_and_lose_no_rare_class():
    frame = numbered(30_000).assign(label=lambda frame: frame["label"].mask(frame.index % 3000 == 7, 2))
    rows = split(frame)[0]
    assert [in_use(rows, name).sum() for name in ("calibration", "dev")] == [8000, 1000]
    assert not rows["spare"][rows["split"] == "test"].any()
    assert not rows["spare"][rows["file_label"] == "2"].any()


def test_the_test_rows_of_one_analysis_can_be_analysed_in_their_turn():
    frame = numbered(400)
    assert split(frame[split(frame)[0]["split"] == "test"])[0]["split"].nunique() == 3


@given(
    st.lists(
        st.tuples(st.integers(0, 25), st.sampled_from(["", *"abcdefgh"]), st.booleans()),
        min_size=1,
        max_size=50,
    )
)
@pytest.mark.slow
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
        (["train", "test", "test"], ["calibration", "test", "test"], None),
        (["fold 1", "fold 2", "test"], None, "ordinary column"),
        (["test", "test", "test"], None, "ordinary column"),
    ],
)
def test_a_split_column_is_obeyed_or_explained(values, expected, warning):
    rows, warnings = split(pd.DataFrame({"text": [f"row {i}" for i in range(120)], "label": 0, "split": values * 40}))
    assert rows["split"].tolist() == expected * 40 if expected else 45 < Counter(rows["split"])["test"] < 75
    assert warning in warnings[0] if warning else warnings == []


def test_nothing_is_fitted_on_a_text_that_the_given_test_split_has_too():
    frame = pd.DataFrame({"text": ["a", "c", "A", "b"], "label": 0, "split": ["cal", "cal", "test", "test"]})
    assert split(frame)[0]["spare"].tolist() == [True, False, False, False]
