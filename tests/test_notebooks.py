import html
from pathlib import Path

import datasets
import nbclient
import nbformat
import pandas as pd
import pytest
from IPython.core.formatters import DisplayFormatter

import secondguess
from secondguess import UserError
from tests.samples import AWKWARD, CLASSES, reviews, tiny_model

NOTEBOOK = Path(__file__).parents[1] / "docs" / "fix.ipynb"


@pytest.mark.slow
def test_the_example_goes_from_a_file_to_a_proven_fix(tmp_path):
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    nbclient.execute(notebook, cwd=tmp_path, timeout=300)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    shown = " ".join(output.get("data", {}).get("text/html", "") for output in outputs)
    assert all(part in shown for part in ("Wrong training labels", "Passed: after is", "Fixed", "Certified", "sg-map"))
    assert [output for output in outputs if output.get("name") == "stderr"] == []


@pytest.mark.slow
def test_results_display_themselves_and_users_text_stays_text(awkward_run, tmp_path):
    run, formatter = awkward_run, DisplayFormatter()
    certificate = secondguess.gate(run, risk=0.95, out=tmp_path / "gate")
    results = [run, certificate, secondguess.load(certificate.out), run.attention(0), secondguess.suite(run, add=0)]
    results += [secondguess.figure("saliency", run, row=0), secondguess.compare(run), secondguess.compare(run).scores()]
    results += [secondguess.check(run, against=run), secondguess.problems(run, of_class=AWKWARD[1])]
    for result in (*results, results[-1].hypotheses[0]):
        shown = formatter.format(result)[0]["text/html"]
        assert "mathjax_ignore" in shown
        assert not any(part in shown for part in ("<script", "<!--", "<b>$6"))
    assert html.escape(AWKWARD[1]) in formatter.format(certificate)[0]["text/html"]
    assert "application/vnd.plotly.v1+json" in formatter.format(secondguess.figure("confusion", run))[0]
    assert run.attention(0).to_frame()["score"].tolist() == run.attention(0).scores.tolist()
    assert (len(run.estimator_table), run.class_table["class"].tolist()) == (len(run.estimators), AWKWARD)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*have drifted")
def test_a_dataset_in_memory_is_read_as_it_has_been_filtered_and_shuffled(tmp_path):
    whole = datasets.Dataset.from_pandas(reviews(400)).cast_column("label", datasets.ClassLabel(names=CLASSES[::-1]))
    rows = whole.shuffle(seed=0).select(range(300)).with_format("torch", columns=["label"])
    expected = reviews(400).set_index("text").loc[list(rows.with_format(None)["text"])].reset_index()
    model, tokenizer = tiny_model()
    run = secondguess.analyze(
        model, rows, tokenizer=tokenizer, reference=whole.select([0, 1]), mc_passes=0, progress=False
    )
    pd.testing.assert_frame_equal(run.to_frame()[list(expected)], expected, check_dtype=False)
    gate = secondguess.gate(run, risk=0.95, out=tmp_path / "gate").out
    found = secondguess.score(gate, rows, out=tmp_path / "out.csv", model=model, tokenizer=tokenizer, progress=False)
    assert found["rows"] == secondguess.inspect(rows)["rows"] == 300
    with pytest.raises(UserError, match="has the splits 'train', 'test'"):
        secondguess.inspect(whole.train_test_split(0.5))
