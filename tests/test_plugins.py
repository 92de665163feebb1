"""Users' own estimators and saliency methods."""

import json
from unittest.mock import patch

import numpy as np
import pytest

import secondguess
from secondguess import UserError
from secondguess.estimators import ESTIMATORS, Estimator, Outputs
from secondguess.saliency.methods import METHODS
from tests.dashboard.test_pages import PAGES, visit
from tests.samples import run_command

PLUGIN = """
import secondguess

@secondguess.register_estimator
class TopLogit(secondguess.estimators.Estimator):
    key, name, description = "top_logit", "Top logit", "Minus the largest logit."

    def score(self, outputs):
        return -outputs.logits.max(axis=1)

@secondguess.register_saliency_method
class Length(secondguess.SaliencyMethod):
    key, name, description = "length", "Length", "Longer words count for more."

    def attribute(self, batch, text, target, advance):
        return [len(word) for word in batch.words(text)]
"""


@pytest.mark.slow
def test_they_reach_the_run_its_gate_and_its_pages_and_the_run_opens_without_them(
    run, model_folder, data_file, tmp_path
):
    with patch.dict(ESTIMATORS), patch.dict(METHODS):
        exec(PLUGIN, {"__name__": "plugin"})
        run = secondguess.analyze(model_folder, data_file, name="reviews", mc_passes=3, progress=False)
        run = secondguess.explain(run, rows=2, also=0, methods="length", progress=False)
        assert run.to_frame()["u_top_logit"].tolist() == pytest.approx(-run.logits.max(axis=1))
        assert run.saliency_map(0, "length").scores.tolist() == [len(word) for word in run.rows.at[0, "text"].split()]
        secondguess.gate(run, risk=0.4, estimator="top_logit", out=tmp_path / "gate")
        (decision,) = secondguess.load(tmp_path / "gate").predict(run.rows.at[0, "text"])
        assert decision.uncertainty == pytest.approx(-run.logits[0].max(), abs=0.05)
        assert not any(visit(page).exception for page in PAGES)
        ESTIMATORS["top_logit"].version = 2
        with pytest.raises(UserError, match="has changed since the gate"):
            secondguess.load(tmp_path / "gate")
        with pytest.raises(UserError, match="Repeat the analysis"):
            secondguess.gate(run, risk=0.4, estimator="top_logit", out=tmp_path / "gate")
    assert not any(visit(page).exception for page in PAGES)
    assert "top_logit" in secondguess.report("reviews", out=tmp_path / "report.html").read_text()
    with pytest.raises(UserError, match="'top_logit', which the gate 'gate' needs, is not registered"):
        secondguess.load(tmp_path / "gate")
    again = secondguess.analyze(model_folder, data_file, name="reviews", mc_passes=3, progress=False).summary()
    assert "top_logit is left out: it is not registered here" in again["warnings"][-1]
    assert {type(text) for text in (*again["warnings"], *again["left_out"].values())} == {str}


@pytest.mark.parametrize("scores", [[0.0], [0.0, np.nan]])
def test_faulty_scores_name_their_estimator(scores, registries):
    attributes = {"key": "mine", "name": "Mine", "description": "", "score": lambda self, outputs: np.array(scores)}
    secondguess.register_estimator(type("Mine", (Estimator,), attributes))
    with pytest.raises(UserError, match=r"Mine\.score must give one number for each row"):
        secondguess.import_(logits=[[2.0, 0.0], [0.0, 1.0]], progress=False)


@pytest.mark.slow
def test_the_command_line_loads_the_files_that_the_environment_names(tmp_path):
    (tmp_path / "mine.py").write_text(PLUGIN)
    np.savez(tmp_path / "outputs.npz", logits=[[2.0, 0.0], [0.0, 1.0]])
    done = run_command("import", tmp_path / "outputs.npz", "--json", SECONDGUESS_PLUGINS=str(tmp_path / "mine.py"))
    assert "top_logit" in json.loads(done.stdout)["estimators"]
    failed = run_command("list", SECONDGUESS_PLUGINS="no_such_module")
    assert (failed.returncode, "Cannot load the plugin no_such_module" in failed.stderr) == (2, True)


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"key": "sr", "name": "Mine", "description": ""}, "belongs to SR"),
        ({"key": "../up", "name": "Mine", "description": ""}, "names files"),
        ({"key": "mine"}, "needs the class attributes 'name', 'description'"),
    ],
)
def test_a_class_that_cannot_be_registered_is_refused(attributes, message, registries):
    with pytest.raises(UserError, match=message):
        secondguess.register_estimator(type("Mine", (Estimator,), attributes))


@pytest.mark.parametrize("key", [key for key, estimator in ESTIMATORS.items() if estimator.learns])
def test_an_unfitted_estimator_says_so(key):
    with pytest.raises(secondguess.NotFittedError, match="is not fitted yet"):
        ESTIMATORS[key]().score(Outputs(np.zeros((2, 2)), np.ones((2, 4))))
