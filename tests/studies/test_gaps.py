"""Results with skips, unfinished raters and changed answers, against hand calculations. Every rater is simulated."""

import numpy as np
import pandas as pd
import pytest

import secondguess
from secondguess import metrics
from secondguess.studies import findings
from secondguess.studies.session import RaterSession
from tests.samples import CONDITIONS, simulate_rater


@pytest.fixture
def small(study):
    """TATU against SHAP on five texts, after a sixth is excluded."""
    secondguess.study.create("small", CONDITIONS[:2], texts=6, practice=0, progress=False)
    secondguess.study.exclude("small", [6])
    return secondguess.study.show("small")


def by_hand(study, name, tatu, shap):
    return simulate_rater(study, name, lambda turn: (tatu, shap)[turn.condition][turn.text - 1])


def results(study):
    found = secondguess.study.results(study.name)
    return found, found.means.query("split == 'all'")


def test_a_rater_with_few_answers_counts():
    found = metrics.crossed_mean([[5, 4, 5, 4, 5, 4], [4, 4, 5, 4, 4, 5], [1, 2, 1, 1, np.nan, np.nan]])
    assert (found.mean, found.raters) == (pytest.approx((27 / 6 + 26 / 6 + 5 / 4) / 3), 3)


def test_skips_do_not_change_the_winner(small):
    by_hand(small, "A", [None, 5, 5, 5, 5], [3] * 5)
    by_hand(small, "B", [5, None, 5, 5, 5], [3] * 5)
    by_hand(small, "C", [3] * 5, [4] * 5)
    found, means = results(small)
    assert means["mean"].tolist() == pytest.approx([13 / 3, 10 / 3])
    assert means["counts"].tolist() == [[0, 0, 5, 0, 8], [0, 0, 10, 5, 0]]
    assert found.differences.at[0, "mean"] == pytest.approx((2 + 2 - 1) / 3)
    assert found.rater_differences[["mean", "texts"]].to_numpy().tolist() == [[2, 4], [2, 4], [-1, 5]]
    assert found.raters[["rated", "skipped"]].to_numpy().tolist() == [[9, 1], [9, 1], [10, 0]]
    assert found.map_scores.query("text_number == 1")["score"].tolist() == pytest.approx([4, 10 / 3])
    table = [[np.nan, 5, 5, 5, 5, *[3] * 5], [5, np.nan, 5, 5, 5, *[3] * 5], [3] * 5 + [4] * 5]
    assert (found.agreement["alpha"], found.agreement["items"]) == (
        pytest.approx(metrics.krippendorff_alpha(table)),
        10,
    )
    assert findings.headline(found).startswith(
        "TATU's map on trusted leads SHAP on reviews so far, with a mean of 4.33 against 3.33"
    )


def test_no_leader_is_named_while_an_unfinished_rater_turns_the_means(small):
    for name in "AB":
        by_hand(small, name, [4] * 5, [4, 4, 4, 4, 3])
    by_hand(small, "C", [1, *[None] * 4], [None, 5, *[None] * 3])
    found, means = results(small)
    assert means["mean"].tolist() == pytest.approx([9 / 3, (3.8 + 3.8 + 5) / 3])
    assert found.differences.at[0, "mean"] == pytest.approx(0.2)
    assert findings.headline(found).startswith("Neither TATU's map on trusted nor SHAP on reviews leads yet")


def test_an_items_seconds_are_those_of_its_first_rating(small, tmp_path):
    token = simulate_rater(small, "A", lambda turn: None, most=1).rpartition("/")[2]
    with small.database.writing() as connection:
        for position, rating, seconds in ((2, 2, 20.0), (1, 5, 30.0), (2, 1, 1.0)):
            RaterSession(connection, token).answer(position, rating, "", seconds)
    found, means = results(small)
    file = secondguess.study.export(small, tmp_path / "answers.csv")
    assert pd.read_csv(file).sort_values("rating")[["rating", "seconds"]].to_numpy().tolist() == [[1, 20], [5, 30]]
    assert found.raters.loc[0, ["status", "rated", "skipped", "median_seconds"]].tolist() == ["rating", 2, 0, 25]
    assert np.sum(means["counts"].tolist(), axis=0).tolist() == [1, 0, 0, 0, 1]
