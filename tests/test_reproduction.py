"""The SUE paper's protocol, on a tiny model and made-up rows."""

import pandas as pd
import pytest

import secondguess
from benchmarks.sue import cells, tables, tasks
from tests.samples import reviews, shared_file


def test_a_cell_is_trained_analysed_and_tabulated_once(base_folder, tmp_path, monkeypatch):
    (tmp_path / "sst2").mkdir()
    reviews(200, negated=0).to_csv(tmp_path / "sst2" / "train.csv", index=False)
    reviews(872, seed=1).to_csv(tmp_path / "sst2" / "dev.csv", index=False)
    cell, grid = cells.Cell(str(base_folder), "sst2", 0), {"atoms": [8], "shares": [0.2], "mc_passes": [2]}
    lines = cells.measure(cell, tmp_path, tmp_path, grid)
    run = secondguess.show(cell.name)
    assert (run.estimators["md"]["fitted_on"], run.split_sizes["test"]) == ("reference", 523)
    assert {"class_rate", "sue_l1", *tables.PAPERS} <= {line["estimator"] for line in lines}
    text = tables.markdown(pd.DataFrame(lines))
    assert all(figure in text for figure in (f"{100 * run.estimators['sr']['e_aurc']:.2f}", "**0.90**"))
    monkeypatch.setattr(secondguess, "analyze", None)
    assert cells.measure(cell, tmp_path, tmp_path, grid) == lines


def test_no_pair_of_paradetox_is_in_two_parts():
    training, rows = tasks.load_task(shared_file("paradetox/all.csv").parents[1], "paradetox")
    assert (len(training), (rows["split"] == "calibration").sum()) == pytest.approx((8000, 8000), abs=5)
    assert (pd.concat([training.assign(split="training"), rows]).groupby("group")["split"].nunique() == 1).all()
