"""The SUE paper's protocol, on a tiny model and made-up rows."""

import pandas as pd
import pytest

import secondguess
from benchmarks.sue import cells, ledger, tables, tasks
from benchmarks.sue.__main__ import main
from secondguess.metrics import e_aurc
from tests.samples import reviews, shared_file

pytestmark = pytest.mark.slow


def test_a_cell_is_trained_analysed_and_tabulated_once(base_folder, tmp_path, capsys):
    (tmp_path / "sst2").mkdir()
    reviews(200, negated=0).to_csv(tmp_path / "sst2" / "train.csv", index=False)
    reviews(872, seed=1).to_csv(tmp_path / "sst2" / "dev.csv", index=False)
    cell, protocol = cells.Cell(str(base_folder), "sst2", 0), cells.Protocol(None, 400, [8], [0.2], [2, 3])
    lines = cells.measure(cell, protocol, tmp_path, tmp_path)
    run, areas = secondguess.show(cell.name), lines.set_index("estimator")["e_aurc"]
    assert (run.estimators["md"]["fitted_on"], run.split_sizes["test"]) == ("reference", 400)
    assert {*tables.PAPERS, *tables.OURS} <= set(areas.index)
    assert areas["sue"] == pytest.approx(run.sweep.query("chosen")["test_e_aurc"].item(), abs=1e-6)
    assert areas["sue_default"] == pytest.approx(run.estimators["sue"]["e_aurc"], abs=1e-6)

    # The passes were made on the dev and test rows alone, which must line up with the run's. Other batches
    # round differently in bf16.
    read = run.rows.query("split != 'calibration'")
    sampled, is_test = secondguess.show(f"{cell.name}-mc"), (read["split"] == "test").to_numpy()
    assert sampled.rows["text"].tolist() == read["text"].tolist()
    assert e_aurc(sampled.scores["sr"][is_test], read["wrong"][is_test]) == pytest.approx(areas["sr"], abs=1e-3)

    for _ in range(2):
        ledger.enter(tmp_path / "results.csv", cell, lines)
    assert len(ledger.read(tmp_path / "results.csv")) == len(lines)
    assert not ledger.has(tmp_path / "results.csv", cell, protocol._replace(epochs=1))
    options = f"--tasks sst2 --seeds 0 {protocol.flags}".split()
    main([str(tmp_path / "no data is needed"), str(tmp_path), "--base", cell.base, *options])
    text = capsys.readouterr().out
    assert all(figure in text for figure in (f"{100 * areas['sr']:.2f}", "**0.90**"))


def test_a_verdict_follows_the_interval_of_each_seed():
    lines = pd.DataFrame({"seed": [0, 1, 2], "low": [0.1, -0.1, -0.2], "high": [0.2, 0.1, -0.1]})
    found = tables.verdicts(lines.assign(task="cola", base="tiny", estimator="sr")).cells
    assert found.loc[0, ["Against SR", "Against MD"]].tolist() == ["better, level, worse", "–"]


def test_the_docs_tables_are_those_of_the_results():
    page = tables.PAGE.read_text(encoding="utf-8")
    assert len(tables.PLACE.findall(page)) == 1
    assert tables.filled(page, ledger.read(tables.RESULTS)) == page


def test_no_pair_of_paradetox_is_in_two_parts():
    training, rows = tasks.load_task(shared_file("paradetox/all.csv").parents[1], "paradetox", 3000)
    sizes = [len(training), *rows["split"].value_counts()[["calibration", "test"]]]
    assert sizes == pytest.approx([8000, 8000, 3000], abs=5)
    assert (pd.concat([training.assign(split="training"), rows]).groupby("group")["split"].nunique() == 1).all()
