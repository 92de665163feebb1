import json
import shlex

import numpy as np
import pandas as pd
import pytest

import secondguess
from secondguess import UserError, metrics
from secondguess.estimators import SUE, Outputs
from secondguess.models.huggingface.classifier import Classifier
from secondguess.sweeps import sweeping
from tests.dashboard.test_pages import figure, visit, words
from tests.samples import reviews, rewrite_manifest

pytestmark = pytest.mark.slow

GRID = {"penalties": [0.05, 0.2], "atoms": "8,16,500", "shares": 0.4, "mc_passes": [2, 5], "progress": False}


@pytest.fixture
def run(model_folder, tmp_path):
    """With enough errors on dev to choose."""
    splits = np.resize(["calibration", "dev", "test"], 450)
    reviews(450, negated=0.25).assign(split=splits).to_csv(tmp_path / "rows.csv", index=False)
    return secondguess.analyze(
        model_folder, tmp_path / "rows.csv", name="swept", mc_passes=3, device="cpu", progress=False
    )


def test_a_sweep_adds_only_the_missing_passes_marks_small_cells_and_chooses_on_dev(run, monkeypatch, cli):
    seeds, samples = [], Classifier.samples

    def count(self, tokens, **options):
        seeds.extend([options["seed"]] * (len(tokens) > 2))
        return samples(self, tokens, **options)

    monkeypatch.setattr(Classifier, "samples", count)
    swept = secondguess.sweep(run, **GRID, device="cpu")
    assert len(seeds) == 2
    pd.testing.assert_frame_equal(swept.to_frame(), run.to_frame())
    cells = swept.sweep.query("estimator == 'sue'")
    assert (cells["skipped"].str.contains("can teach only") == (cells["sue_atoms"] == 500)).all()
    assert cells["chosen"].tolist() == (cells["dev_e_aurc"] == cells["dev_e_aurc"].min()).tolist()

    outputs, rows = Outputs(run.logits, run.embeddings), run.rows
    known, test = (np.flatnonzero(rows["split"] == split) for split in ("calibration", "test"))
    sue = SUE(atoms=8, penalty=0.05, dictionary_share=0.4).fit(
        outputs.take(known), rows["label"].iloc[known], rows["group"].iloc[known]
    )
    assert cells["test_e_aurc"].iloc[0] == pytest.approx(
        metrics.e_aurc(sue.score(outputs.take(test)), rows["wrong"].iloc[test])
    )

    app = visit("risk")
    assert "On dev, SUE does best at" in words(app)
    assert figure(app, "sweep_grid")["data"][1]["text"].count("–") == 2
    monkeypatch.setattr(SUE, "fit", None)
    status, out, _ = cli(*shlex.split(next(c.value for c in app.code if "sweep" in c.value))[1:-3], "swept", "--json")
    assert (status, len(json.loads(out)["cells"]), json.loads(out)["adopted"], len(seeds)) == (0, 12, False, 2)


def test_adopting_gives_the_analysis_with_those_settings(run, model_folder, tmp_path, cli, toy_attack):
    secondguess.attack(run, kinds="typos", rows=10, progress=False)
    adopted = secondguess.sweep(run, **GRID, adopt=True, device="cpu")
    settings = {
        name: adopted.manifest["settings"][name] for name in ("sue_atoms", "sue_penalty", "sue_share", "mc_passes")
    }
    assert (adopted.status, settings["sue_share"], list(adopted.shifts)) == ("complete", 0.4, ["typos"])
    fresh = secondguess.analyze(
        model_folder, tmp_path / "rows.csv", name="fresh", device="cpu", progress=False, **settings
    )
    pd.testing.assert_frame_equal(adopted.to_frame(), fresh.to_frame(), check_like=True)
    chosen = adopted.sweep.query("chosen and estimator == 'sue'")
    assert adopted.estimators["sue"]["e_aurc"] == pytest.approx(chosen["test_e_aurc"].item())
    status, _, log = cli(*adopted.manifest["command"][1:])
    assert (status, "Loading" in log, len(secondguess.show("swept").sweep)) == (0, False, 12)


def test_test_labels_do_not_reach_the_choice(run, model_folder, tmp_path):
    rows = pd.read_csv(tmp_path / "rows.csv")
    rows.loc[rows["split"] == "test", "label"] = "neutral"
    other = secondguess.analyze(model_folder, rows, mc_passes=0, device="cpu", progress=False)
    ours, theirs = (secondguess.sweep(one, **GRID | {"mc_passes": 0}).sweep for one in (run, other))
    pd.testing.assert_frame_equal(ours.drop(columns="test_e_aurc"), theirs.drop(columns="test_e_aurc"))


def test_a_stopped_sweep_resumes_and_a_missing_model_only_marks_its_cells(run, monkeypatch):
    tried, attempt = [], sweeping.Sweep._try_sue

    def stop_at_the_third(self, settings, outputs):
        tried.append(settings)
        if len(tried) == 3:
            raise KeyboardInterrupt
        return attempt(self, settings, outputs)

    monkeypatch.setattr(sweeping.Sweep, "_try_sue", stop_at_the_third)
    with pytest.raises(KeyboardInterrupt):
        secondguess.sweep(run, **GRID)
    rewrite_manifest(run.folder, run.manifest | {"model": run.manifest["model"] | {"name": "/gone"}})
    cells = secondguess.sweep("swept", **GRID).sweep
    assert len(tried) == 6 + 1
    assert cells.query("estimator == 'mc_pv'")["skipped"].str.contains("--model").tolist() == [False, True]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"atoms": "8,many"}, "whole numbers"),
        ({"atoms": 2.5}, "whole numbers"),
        ({"penalties": ""}, "numbers"),
        ({"penalties": 3}, "between 0 and 1"),
        ({"mc_passes": 1}, "from 2 to"),
        ({"atoms": range(1, 3000)}, "limit"),
        ({"adopt": True, "mc_passes": 0}, "nothing to adopt"),
    ],
)
def test_mistakes_are_named(options, cause):
    small = secondguess.import_(logits=np.linspace(-3, 3, 40), labels=[0, 1] * 20, progress=False)
    with pytest.raises(UserError, match=cause):
        secondguess.sweep(small, **GRID | options)


def test_a_worse_grid_is_not_adopted_and_a_sweep_goes_with_its_settings(run, model_folder, tmp_path):
    options = {
        "name": "swept",
        "mc_passes": 0,
        "sue_share": 0.4,
        "sue_penalty": 0.05,
        "device": "cpu",
        "progress": False,
    }
    secondguess.analyze(model_folder, tmp_path / "rows.csv", **options)
    swept = secondguess.sweep("swept", **GRID | {"atoms": 1, "penalties": 0.999, "mc_passes": 0}, adopt=True)
    assert (swept.manifest["settings"]["sue_atoms"], len(swept.sweep)) == (256, 1)
    assert secondguess.analyze(model_folder, tmp_path / "rows.csv", sue_norm="l1", **options).sweep.empty
