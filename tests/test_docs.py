import re
from pathlib import Path

import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from scripts import reference
from secondguess.estimators import Outputs
from tests import samples
from tests.checks import made_up

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def run_examples(page, **names):
    for example in re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL):
        exec(example, names)
    return names


def test_the_python_examples_run():
    model, tokenizer = samples.tiny_model()
    names = run_examples("docs/models.md", model=model, tokenizer=tokenizer, data=samples.reviews(400))
    assert len(names["rows"]) == 400


@pytest.mark.slow
def test_the_training_example_runs(base_folder, tmp_path):
    names = run_examples("docs/training.md", base=base_folder, data=samples.reviews(60), folder=tmp_path / "model")
    assert len(names["answer"].saliency.words) == 5


@pytest.mark.slow
def test_the_saliency_example_runs(model_folder):
    names = run_examples("docs/saliency.md", folder=model_folder, data=samples.reviews(40))
    assert names["saliency"].top(1)[0].text == "lovely"


@pytest.mark.slow
def test_the_study_example_runs(run):
    assert len(set(run_examples("docs/studies.md", run=run)["links"])) == 3


def test_the_review_example_runs(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert len(run_examples("docs/review.md", run=run)["review"].marks) == 1


@pytest.mark.filterwarnings("ignore:.*have drifted")
def test_the_gate_example_runs(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run_examples("docs/gates.md", run=run, risk=0.3)["answer"].prediction == "positive"


def test_the_check_example_runs():
    old, new = (made_up.imported(name, np.arange(1200) < errors) for name, errors in (("old", 30), ("new", 10)))
    assert run_examples("docs/checks.md", old=old, new=new)["changed"]["change"].tolist() == ["fixed"] * 20


def test_the_function_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    samples.reviews(100).to_csv("train.csv")
    pipeline = run_examples("docs/side-by-side.md")["model"]
    assert "occlusion" in run_examples("docs/kinds.md", pipeline=pipeline, data=samples.reviews(40, 1))["run"].saliency


def test_the_import_example_runs():
    data = samples.reviews(300)
    features = CountVectorizer().fit_transform(data["text"]).toarray()
    model = LogisticRegression().fit(features[:100], data["label"][:100])
    run = run_examples("docs/importing.md", model=model, features=features[100:], data=data[100:])["run"]
    assert run.to_frame()["prediction"].tolist() == model.predict(features[100:]).tolist()


def test_the_extending_examples_run(registries):
    data = samples.reviews(200)
    pipeline = make_pipeline(CountVectorizer(), LogisticRegression()).fit(data["text"][:80], data["label"][:80])
    names = run_examples("docs/extending.md", pipeline=pipeline, data=data[80:])
    assert names["Margin"]().score(Outputs(np.log([[0.7, 0.2, 0.1]]))) == pytest.approx([-0.5])
    assert "margin" in names["run"].estimators
    assert "length" in names["run"].saliency


def test_the_reference_is_current():
    assert reference.PAGE.read_text(encoding="utf-8") == reference.page(), "Run python -m scripts.reference"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / (path or page.name)
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.slow
def test_the_presenting_example_runs(run, tatu_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert len(run_examples("docs/presenting.md", run=run, other=tatu_run)["chart"].data) == 2
    assert "The texts are left out" in (tmp_path / "report.html").read_text()


def test_the_problems_example_runs(desk_run):
    assert len(run_examples("docs/problems.md", run=desk_run)["doubts"]) == 100


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*have drifted")
@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md"])
def test_the_first_commands_run(page, model_folder, base_folder, cli, tmp_path, monkeypatch):
    """In their order, on a tiny model, and with no dashboard."""
    monkeypatch.chdir(tmp_path)
    samples.reviews(600, negated=0.01).to_csv("rows.csv", index=False)
    names = {"MODEL": model_folder, "DATA": "rows.csv", "NEW": "rows.csv", "RUN": "mine", "--serve": "--name=mine"}
    samples.reviews(100, seed=9, negated=0).to_csv("training.csv", index=False)
    names |= {"TRAINING": "training.csv", "BASE": base_folder, "NEW_RUN": "mine"}
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)
    for line in re.findall(r"^secondguess ([^#\n]+)", "".join(blocks), re.MULTILINE):
        quick = ["--mc-passes=0"] if line.startswith("analyze") else ["--epochs=1"] if line.startswith("train") else []
        status, _, log = cli(*(names.get(word, word) for word in line.split()), *quick)
        assert status == 0 or (status == 1 and line.startswith("check")), (line, log)
    assert (tmp_path / "decisions.csv").exists()


def test_every_option_that_a_page_shows_exists():
    known = {*re.findall(r"--[a-z][\w-]*", reference.page())}
    for page in PAGES:
        lines = re.findall(r"(?:^|`)(secondguess [^`#\n]+|--[^`\n]+`)", page.read_text(encoding="utf-8"), re.MULTILINE)
        if page.name != "figures.md":  # Its options are those of the benchmarks.
            assert {*re.findall(r"--[a-z][\w-]*", " ".join(lines))} <= known, page.name
