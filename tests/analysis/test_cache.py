import json
import shutil
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest

import secondguess
from secondguess import UserError
from secondguess.analysis import scoring
from secondguess.inference.passes import Passes
from secondguess.store.workspace import locked
from tests.samples import command, reviews, tiny_model

pytestmark = pytest.mark.slow


@pytest.fixture
def again(model_folder, data_file):
    """Repeats the analysis that made the run `reviews`, with any changes."""
    defaults = {"name": "reviews", "mc_passes": 3, "progress": False}
    return lambda data=data_file, **options: secondguess.analyze(model_folder, data, **defaults | options)


def written(folder):
    return {path.parent.name: path.stat().st_mtime_ns for path in folder.glob("stages/*/stage.json")}


def computed_by(action, folder):
    before = written(folder)
    action()
    return {name.rpartition("-")[0] for name, stamp in written(folder).items() if before.get(name) != stamp}


def test_an_unchanged_analysis_imports_no_torch(run, model_folder, data_file):
    script = (
        "import sys, secondguess\n"
        f"secondguess.analyze({str(model_folder)!r}, {str(data_file)!r}, name='reviews', mc_passes=3)\n"
        "assert not {'torch', 'transformers'} & set(sys.modules)"
    )
    assert computed_by(lambda: subprocess.run([sys.executable, "-c", script], check=True), run.folder) == set()
    assert secondguess.show("reviews").summary() == run.summary()


def test_only_what_changed_is_computed(run, again, data_file):
    mc_scores = {f"{kind}.{key}" for kind in ("scores", "metrics") for key in ("mc_smp", "mc_pv", "mc_bald")}
    with_atoms = {f"{kind}.{key}" for kind in ("scores", "metrics") for key in ("sue", "sue_by_class", "combined")}
    assert computed_by(lambda: again(sue_atoms=8), run.folder) == with_atoms
    assert computed_by(lambda: again(sue_atoms=8, mc_passes=4), run.folder) == {"dropout.4", *mc_scores}
    assert computed_by(lambda: again(sue_atoms=8, mc_passes=0), run.folder) == set()
    assert computed_by(lambda: again(sue_atoms=8, mc_passes=3), run.folder) == mc_scores

    relabelled = pd.read_csv(data_file)
    relabelled.loc[:20, "label"] = "neutral"
    redone = computed_by(lambda: again(relabelled), run.folder)
    assert {"rows", "evaluation", "scores.md", "metrics.sr"} <= redone
    assert not {"outputs", "dropout.1", "scores.sr"} & redone


def test_other_texts_leave_no_stale_stage(run, again):
    new = again(reviews(100, seed=1), mc_passes=0)
    assert {name.rpartition("-")[0] for name in written(run.folder)} == set(new.manifest["stages"])


def test_an_interrupted_reanalysis_keeps_the_earlier_run(run, again, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(scoring, "measure", interrupt)
        again(reviews(100, seed=1))
    pd.testing.assert_frame_equal(secondguess.show("reviews").to_frame(), run.to_frame())
    assert "outputs" not in computed_by(lambda: again(reviews(100, seed=1)), run.folder)


def test_results_can_be_browsed_before_dropout_is_done(again, monkeypatch):
    seen, sample = [], Passes.dropout

    def look_then_sample(*arguments):
        seen.append(secondguess.show("reviews").summary())
        return sample(*arguments)

    monkeypatch.setattr(Passes, "dropout", look_then_sample)
    assert again().status == "complete"
    assert (seen[0]["status"], seen[0]["pending"]) == ("running", ["mc_smp", "mc_pv", "mc_bald"])
    quick = ["sr", "entropy", "md", "md_pp", "sue", "sue_by_class", "tatu", "class_rate", "knn", "combined"]
    assert list(seen[0]["estimators"]) == quick


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_analysis_resumes_to_the_same_result(model_folder, data_file, workspace, again, stop):
    folder = workspace / "cached_runs" / "reviews"
    arguments = command("analyze", model_folder, data_file, "--name", "reviews", "--mc-passes", 200)
    # A test run that was started in the background inherits a deafness to Ctrl-C.
    listen = lambda: signal.signal(signal.SIGINT, signal.default_int_handler)  # noqa: E731
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True, preexec_fn=listen) as process:
        while process.poll() is None and not list(folder.glob("stages/dropout.2-*")):
            time.sleep(0.01)
        process.send_signal(stop)
        messages = process.stderr.read()
    assert process.returncode == (130 if stop == signal.SIGINT else -stop)
    assert "Traceback" not in messages
    assert secondguess.show("reviews").manifest["pending"]
    redone = computed_by(lambda: again(mc_passes=12), folder)
    assert not {"outputs", "scores.sue", "dropout.1", "dropout.2"} & redone
    pd.testing.assert_frame_equal(secondguess.show("reviews").scores, again(mc_passes=12, name="whole").scores)


def test_a_damaged_stage_is_named_and_then_redone(run, again):
    next(run.folder.glob("stages/scores.md-*/scores.npy")).write_bytes(b"half")
    with pytest.raises(UserError, match="missing or damaged"):
        secondguess.show("reviews")
    assert secondguess.list()[0]["status"] == "unavailable"
    assert computed_by(again, run.folder) == {"scores.md"}


def test_one_command_at_a_time(run, again):
    with locked(run.folder):
        for action in (again, lambda: secondguess.delete("reviews")):
            with pytest.raises(UserError, match="Another command"):
                action()


def test_a_newer_run_is_neither_read_nor_overwritten(run, again):
    (run.folder / "manifest.json").write_text(json.dumps({"format_version": 99}))
    for action in (again, lambda: secondguess.show("reviews")):
        with pytest.raises(UserError, match=r"format 99.*Upgrade"):
            action()


def test_a_default_name_never_replaces_another_files_run(again, data_file, tmp_path):
    twin = shutil.copy(data_file, tmp_path)
    first, second, third = (again(data, name=None, mc_passes=0).name for data in (data_file, twin, data_file))
    assert (second, third) == (f"{first}-2", first)


def test_a_default_name_never_replaces_the_run_of_other_weights(data_file):
    model, tokenizer = tiny_model()
    before = secondguess.analyze(model, data_file, tokenizer=tokenizer, mc_passes=0)
    model.classifier.bias.data[0] += 1
    assert secondguess.analyze(model, data_file, tokenizer=tokenizer, mc_passes=0).name == f"{before.name}-2"
