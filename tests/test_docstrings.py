"""Every example in a docstring runs, in a folder that has the model, the file, the run and the study that they name."""

import doctest
import importlib
import inspect
import shutil
from pathlib import Path

import pytest

import secondguess
from tests.samples import reviews

ROOT = Path(secondguess.__file__).parents[1]
NAMES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(ROOT.glob("secondguess/**/*.py"))
    if ">>>" in path.read_text(encoding="utf-8")
]
EXAMPLES = [
    found for name in NAMES for found in doctest.DocTestFinder().find(importlib.import_module(name)) if found.examples
]
PUBLIC = {
    f"{module.__name__}.{name}": member
    for module in (secondguess, secondguess.study, secondguess.estimators, secondguess.metrics)
    for name in module.__all__
    if inspect.isfunction(member := getattr(module, name)) or inspect.isclass(member)
}


@pytest.fixture(scope="session")
def example_folder(shared, finished_run, model_folder, data_file):
    def make(folder):
        shutil.copytree(finished_run.folder, folder / "cached_runs" / "reviews")
        shutil.copytree(model_folder, folder / "my-model")
        shutil.copy(data_file, folder / "reviews.csv")
        reviews(300, seed=9, negated=0).to_csv(training := folder / "training.csv", index=False)
        secondguess.analyze(model_folder, data_file, name="reviews", mc_passes=3, reference=training, workspace=folder)
        conditions = ["reviews:attention", "reviews:random"]
        secondguess.study.create("pilot", conditions, texts=4, workspace=folder, progress=False)

    return shared("examples", make)


@pytest.mark.filterwarnings("ignore:The scores have drifted")
@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
@pytest.mark.slow
def test_the_example_runs(example, example_folder, workspace, monkeypatch, registries):
    monkeypatch.chdir(shutil.copytree(example_folder, workspace, dirs_exist_ok=True))
    example.globs["secondguess"], report = secondguess, []
    assert not doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example, out=report.append).failed, "".join(
        report
    )


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_has_an_example_and_a_function_lists_its_parameters(name):
    member = PUBLIC[name]
    assert ">>>" in member.__doc__
    for parameter in inspect.signature(member).parameters if inspect.isfunction(member) else ():
        assert any(
            parameter in line.partition(" : ")[0].split(", ") for line in map(str.strip, member.__doc__.splitlines())
        )
