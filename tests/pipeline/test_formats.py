"""Runs that earlier releases wrote. Never regenerate a fixture: add one for each new format."""

import shutil
from pathlib import Path

import pytest

import secondguess
from tests.dashboard.test_pages import PAGES, visit

FIXTURES = Path(__file__).parents[1] / "fixtures"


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
    assert all(visit(page).get("plotly_chart") for page in PAGES)
