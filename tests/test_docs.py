import re
from pathlib import Path

import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression

from secondguess.estimators import Outputs
from tests import samples

ROOT = Path(__file__).parents[1]


def run_examples(page, **names):
    for example in re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL):
        exec(example, names)
    return names


def test_the_python_examples_run():
    model, tokenizer = samples.tiny_model()
    names = run_examples("docs/reference.md", model=model, tokenizer=tokenizer, data=samples.reviews(400))
    assert names["scores"].shape == (names["run"].is_test.sum(),)


def test_the_training_example_runs(base_folder, tmp_path):
    names = run_examples("docs/training.md", base=base_folder, data=samples.reviews(60), folder=tmp_path / "model")
    assert len(names["answer"].saliency.words) == 5


def test_the_saliency_example_runs(model_folder):
    names = run_examples("docs/saliency.md", folder=model_folder, data=samples.reviews(40))
    assert names["saliency"].top(1)[0].text == "lovely"


def test_the_study_example_runs(run):
    assert len(set(run_examples("docs/studies.md", run=run)["links"])) == 3


def test_the_review_example_runs(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert len(run_examples("docs/review.md", run=run)["review"].marks) == 1


@pytest.mark.filterwarnings("ignore:The scores have drifted")
def test_the_gate_example_runs(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run_examples("docs/gates.md", run=run, risk=0.3)["answer"].prediction == "positive"


def test_the_import_example_runs():
    data = samples.reviews(300)
    features = CountVectorizer().fit_transform(data["text"]).toarray()
    model = LogisticRegression().fit(features[:100], data["label"][:100])
    run = run_examples("docs/importing.md", model=model, features=features[100:], data=data[100:])["run"]
    assert run.to_frame()["prediction"].tolist() == model.predict(features[100:]).tolist()


def test_the_example_estimator_works():
    margin = run_examples("docs/architecture.md")["Margin"]()
    assert margin.score(Outputs(np.log([[0.7, 0.2, 0.1]]))) == pytest.approx([-0.5])


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists()


def test_the_presenting_example_runs(run, tatu_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert len(run_examples("docs/presenting.md", run=run, other=tatu_run)["chart"].data) == 2
    assert "The texts are left out" in (tmp_path / "report.html").read_text()


@pytest.mark.filterwarnings("ignore:The scores have drifted")
def test_the_readmes_commands_run(model_folder, base_folder, toy_attack, cli, tmp_path, monkeypatch):
    """In their order, on tiny models. The options that are added only keep them quick."""
    monkeypatch.chdir(tmp_path)
    samples.reviews(600, negated=0.01).to_csv("rows.csv", index=False)
    names = {"MODEL": model_folder, "BASE": base_folder, "DATA": "rows.csv", "NEW": "rows.csv", "--serve": "--name=RUN"}
    quick = {
        "analyze": "--mc-passes 0",
        "train": "--epochs 1",
        "explain": "--rows 1 --methods occlusion",
        "attack": "--rows 5",
        "sweep": "--atoms 8 --shares 0.2 --mc-passes 0",
        "study": "--texts 2",
    }
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "README.md").read_text(encoding="utf-8"), re.DOTALL)
    lines = re.findall(r"^secondguess ([^#\n]+)", "".join(blocks), re.MULTILINE)
    assert len(lines) > 8
    for line in lines:
        words = line.replace("RUN:METHOD...", "RUN:attention RUN:random").replace("RUN...", "RUN").split()
        status, _, log = cli(*(names.get(word, word) for word in words), *quick.get(words[0], "").split())
        assert status == 0, (line, log)
