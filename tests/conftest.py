import gc
import os
import re
import shutil
import sys
import tempfile
import threading
from contextlib import suppress
from functools import partial
from unittest.mock import patch

import huggingface_hub
import numpy as np
import pytest
import torch
from filelock import FileLock
from hypothesis import settings

import secondguess
from secondguess.cli import main
from secondguess.data.demo_data import DEMO_MODEL
from secondguess.estimators import ESTIMATORS
from secondguess.metrics import selective
from secondguess.saliency.methods import METHODS
from secondguess.shift.synonyms import candidates, contradiction, guard, similarity, substitutes
from tests import samples, tickets
from tests.diagnosis import shop

# Half the time of a tiny analysis would go to its bootstrap. tests/metrics checks that the two kernels agree.
selective.COMPILED_FROM_ROWS = 0

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """In parallel, a file stays in one process, and the longest start first. Two would race for the usual port."""
    groups = dict.fromkeys(("test_browser", "test_cli"), "usual_port")
    groups |= {item.path.stem: "browser" for item in items if item.get_closest_marker("browser")} | groups
    groups |= {"test_faults": "faults", "test_ray": "ray"}
    for item in items:
        item.add_marker(pytest.mark.xdist_group(groups.get(item.path.stem, item.path.stem)))
    items.sort(key=lambda item: item.path.stem not in groups)


def pytest_configure(config):
    """What the tests consent to must not be noted in their user's home."""
    if not hasattr(config, "workerinput"):
        os.environ["XDG_STATE_HOME"] = tempfile.mkdtemp(prefix="secondguess-state-")
        config.add_cleanup(partial(shutil.rmtree, os.environ["XDG_STATE_HOME"]))


def pytest_sessionstart(session):
    """Under `make test`, the real models download while the first tests run. Their own tests report a failure."""

    def fetch():
        shift = candidates.MASKED_MODEL, guard.GUARD_MODEL, similarity.SIMILARITY_MODEL, contradiction.NLI_MODEL
        for name in (DEMO_MODEL, *shift):
            with suppress(Exception):
                huggingface_hub.hf_hub_download(name, "model.safetensors")

    if getattr(session.config.option, "maxprocesses", None) and not hasattr(session.config, "workerinput"):
        huggingface_hub.utils.disable_progress_bars()
        threading.Thread(target=fetch, daemon=True).start()


def pytest_collection_finish(session):
    """What has been imported stays, so the collector need not walk it after every analysis."""
    gc.freeze()


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("needs an NVIDIA GPU")


@pytest.fixture(scope="session", params=["numpy", "cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def place(request):
    """Moves an array to each backend in turn. Tensors on the CPU run the code that a GPU runs."""
    if request.param == "numpy":
        return np.asarray
    return lambda array: torch.tensor(array, device=request.param)


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    """Each test has an empty workspace as its default."""
    monkeypatch.setenv("SECONDGUESS_WORKSPACE", str(tmp_path))
    monkeypatch.delenv("SECONDGUESS_PASSWORD", raising=False)
    # Streamlit's AppTest leaves its page as the main module, which a process that is spawned later would run.
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    return tmp_path


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    """Gives the folder of a name, which the first test process to ask fills by calling `make` on it."""
    root = tmp_path_factory.getbasetemp()
    root = root.parent if "PYTEST_XDIST_WORKER" in os.environ else root

    def folder_of(name, make):
        folder, done = root / name, root / f"{name}.done"
        with FileLock(root / f"{name}.lock"):
            if not done.exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                make(folder)
                done.touch()
        return folder

    return folder_of


@pytest.fixture(scope="session")
def model_folder(shared):
    return shared("model", lambda folder: samples.save(folder, *samples.trained_model()))


@pytest.fixture(scope="session")
def base_folder(tmp_path_factory):
    """An encoder with no head."""
    model, tokenizer = samples.tiny_model(initializer_range=0.05)
    return samples.save(tmp_path_factory.mktemp("base"), model.base_model, tokenizer)


@pytest.fixture(scope="session")
def training_rows():
    """One label in ten is wrong, so that there is a temperature to learn."""
    rows = samples.reviews(500, seed=7, negated=0)
    rows.loc[::10, "label"] = np.resize(samples.CLASSES, 50)
    return rows


@pytest.fixture(scope="session")
def tatu_folder(shared, base_folder, training_rows):
    train = partial(secondguess.train, base_folder, training_rows, epochs=8, **samples.QUICK_TRAINING)
    return shared("tatu", lambda folder: train(out=folder))


@pytest.fixture(scope="session")
def data_file(shared):
    return (
        shared("data", lambda folder: samples.reviews(600).to_csv(folder / "reviews.csv", index=False)) / "reviews.csv"
    )


@pytest.fixture(scope="session")
def finished_run(shared, model_folder, data_file):
    analyze = partial(secondguess.analyze, model_folder, data_file, name="reviews", mc_passes=3, progress=False)
    return secondguess.show("reviews", workspace=shared("finished", lambda folder: analyze(workspace=folder)))


@pytest.fixture
def run(finished_run, workspace):
    """A copy of the run `reviews`, in the test's own workspace."""
    return secondguess.Run(shutil.copytree(finished_run.folder, workspace / "cached_runs" / "reviews"))


@pytest.fixture(scope="session")
def finished_explained_run(shared, finished_run):
    def make(folder):
        copy = secondguess.Run(shutil.copytree(finished_run.folder, folder / "reviews"))
        secondguess.explain(copy, rows=20, failures=3, progress=False)

    return secondguess.Run(shared("explained", make) / "reviews")


@pytest.fixture
def explained_run(finished_explained_run, workspace):
    """The run `reviews` with the maps of 20 test rows and 3 errors."""
    return secondguess.Run(shutil.copytree(finished_explained_run.folder, workspace / "cached_runs" / "reviews"))


@pytest.fixture(scope="session")
def finished_tatu_run(shared, tatu_folder, data_file):
    analyze = partial(secondguess.analyze, tatu_folder, data_file, name="trusted", mc_passes=0, progress=False)
    return secondguess.show("trusted", workspace=shared("trusted", lambda folder: analyze(workspace=folder)))


@pytest.fixture
def tatu_run(finished_tatu_run, workspace):
    """The run `trusted`: a TATU model on the rows of `reviews`."""
    return secondguess.Run(shutil.copytree(finished_tatu_run.folder, workspace / "cached_runs" / "trusted"))


@pytest.fixture(scope="session")
def finished_desk_run(shared):
    faults = shop.planted("scarce", "training_labels", "shortcut", "test_labels")
    return secondguess.show("desk", workspace=shared("desk", partial(shop.analyse, *faults)))


@pytest.fixture
def desk_run(finished_desk_run, workspace):
    """The run `desk`, with its training file and a problem of each of four causes."""
    return secondguess.Run(shutil.copytree(finished_desk_run.folder, workspace / "cached_runs" / "desk"))


@pytest.fixture(scope="session")
def finished_tagged_run(shared):
    def make(folder):
        model = samples.save(folder / "model", *tickets.trained_model())
        tickets.tickets(900)[0].to_csv(folder / "tickets.csv", index=False)
        options = {"reference": tickets.tickets(300, seed=100, negated=0)[0], "mc_passes": 2, "progress": False}
        secondguess.analyze(model, folder / "tickets.csv", name="tagged", workspace=folder, **options)

    return secondguess.show("tagged", workspace=shared("tagged", make))


@pytest.fixture
def tagged_run(finished_tagged_run, workspace):
    """The run `tagged`, of a multi-label model that misreads "not slow"."""
    return secondguess.Run(shutil.copytree(finished_tagged_run.folder, workspace / "cached_runs" / "tagged"))


@pytest.fixture(scope="session")
def study_workspace(shared, finished_run, finished_tatu_run):
    def make(folder):
        for run in (finished_run, finished_tatu_run):
            shutil.copytree(run.folder, folder / "cached_runs" / run.name)
        for name, design in (("blind", "single"), ("sides", "pair")):
            secondguess.study.create(
                name, samples.CONDITIONS, texts=12, design=design, workspace=folder, progress=False
            )

    return shared("studies", make)


@pytest.fixture
def study(study_workspace, workspace):
    """The study `blind`: 12 texts and 2 for practice, under three conditions. `sides` shows the same in pairs."""
    shutil.copytree(study_workspace, workspace, dirs_exist_ok=True)
    return secondguess.study.show("blind")


@pytest.fixture
def cli(monkeypatch, capsys):
    """Runs a command in this process, and gives its exit status, stdout and stderr."""

    def call(*arguments):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["secondguess", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    return call


@pytest.fixture(scope="session")
def finished_awkward_run(tmp_path_factory):
    model, tokenizer = samples.tiny_model(classes=samples.AWKWARD)
    data = samples.reviews(400)
    data["text"] = " ".join(samples.AWKWARD[::-1]) + " " + data["text"]
    data["label"] = np.resize(samples.AWKWARD, len(data))
    data = data.rename(columns={"shop": "=$5 *or* <b>$6"})
    folder = samples.save(tmp_path_factory.mktemp("awkward"), model, tokenizer)
    return secondguess.analyze(folder, data, name="![x](y) <b>$5 *or* $6", mc_passes=0, explain=3, workspace=folder)


@pytest.fixture
def awkward_run(finished_awkward_run, workspace):
    """A run whose texts, classes, column and name all look like markup or a formula."""
    folder = finished_awkward_run.folder
    return secondguess.Run(shutil.copytree(folder, workspace / "cached_runs" / folder.name))


@pytest.fixture
def toy_attack(monkeypatch):
    """Synonyms that fool the tests' models on two classes of three, with no download."""
    swaps = {"awful": "grey", "slow": "plain", "lovely": "usual", "quick": "grey", "today": "again"}

    def propose(self, texts, advance=None):
        return [{m.span(): [swaps[m[0]]] for m in re.finditer(r"\w+", text) if m[0] in swaps} for text in texts]

    monkeypatch.setattr(substitutes.Substitutes, "propose", propose)
    monkeypatch.setattr(similarity.Similarity, "__call__", lambda self, originals, changed: np.ones(len(changed)))
    monkeypatch.setattr(contradiction, "contradicted", lambda _, texts, **__: np.array(["usual" in t for t in texts]))


@pytest.fixture
def registries():
    """What a test registers is forgotten after it."""
    with patch.dict(ESTIMATORS), patch.dict(METHODS):
        yield
