import pandas as pd
import pytest

from secondguess.reporting.charts.classes import most_confused
from secondguess.reporting.charts.force import force_layout


def test_forces_meet_at_the_score_with_the_strongest_nearest():
    terms = pd.DataFrame({"id": 7, "atom": [0, 1, 2, 3], "contribution": [-0.1, 0.05, -0.4, 0.2]})
    bars = force_layout(terms).sort_values("atom")
    assert bars["score"].tolist() == pytest.approx([-0.25] * 4)
    assert bars["start"].tolist() == pytest.approx([0.15, -0.5, -0.25, -0.45])


def test_a_large_matrix_shows_the_commonest_confusions_first():
    counts = pd.DataFrame({"label": [0, 30, 5], "prediction": [0, 31, 6], "rows": [900, 2, 8]})
    assert most_confused(counts, 40) == [5, 6, 30, 31, 0]
