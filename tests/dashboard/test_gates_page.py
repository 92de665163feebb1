import pytest

import secondguess
from tests.dashboard.test_pages import figure, markup, numbers, visit, words
from tests.samples import reviews


def test_with_no_batches_the_page_says_how_to_begin(run):
    app = visit("gates")
    assert "No gate has scored a file here yet" in words(app)
    assert app.code[0].value.startswith("secondguess score gate")


@pytest.mark.slow
def test_the_page_follows_the_batches_and_their_labels(run, tmp_path):
    gate, found = secondguess.load(secondguess.gate(run, risk=0.25, out=tmp_path / "gate").out), []
    for name, data in (("monday", reviews(300, seed=1)), ("<b>$5 *or* $6", reviews(300, seed=2, negated=0.9))):
        data.to_csv(file := tmp_path / f"{name}.csv", index=False)
        found.append(secondguess.score(gate, file, out=tmp_path / "out.csv", progress=False))
    app = visit("gates")
    assert "The promise is in doubt for the latest batch, “<b>$5 *or* $6.csv”" in words(app)
    assert "<b>$5" not in markup(app)
    accepted = numbers(figure(app, "gate_rows")["data"][0]["y"])
    assert list(accepted) == pytest.approx([one["coverage"] for one in found])
    assert "the texts are like those" in words(visit("gates", batch="1"))
    secondguess.confirm(gate, tmp_path / "monday.csv", progress=False)
    assert "The labels of “monday.csv” are in" in words(visit("gates"))
