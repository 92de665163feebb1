import io
import zipfile

import numpy as np
import pytest

import secondguess
from secondguess.analysis import atoms
from secondguess_dashboard.widgets.gate import zipped
from tests.dashboard.test_pages import errors_of, figure, markup, numbers, press, visit, words
from tests.samples import reviews, save, tiny_model


def test_an_atom_shows_its_words_figures_and_rows(run):
    listed = run.atoms.index[run.atoms["merged_into"] == run.atoms.index]
    atom = int(listed[9])
    app, line = visit("atoms", atom=str(atom)), run.atoms.loc[atom]
    assert app.dataframe[0].value["atom"].tolist() == listed[8:16].tolist()
    assert f"{line['support']} rows" in words(app)
    assert run.rows.at[atoms.rows_using(run, atom).index[0], "text"] in words(app)
    assert sum(sum(bars["x"]) for bars in figure(app, "class_mix")["data"]) == line["support"]
    errors = errors_of(run).index.intersection(atoms.rows_using(run, atom).index)
    assert f"{len(errors)} of the {len(errors_of(run))} errors meet" in words(visit("failures", atom=str(atom)))


def test_a_force_plots_bars_carry_their_atoms_words(run):
    bars = figure(visit("failures"), "force")["data"][1]
    expected = [", ".join(run.atoms.at[int(data[0]), "words"][:6]) for data in bars["customdata"]]
    assert any(expected)
    assert bars["hovertext"] == [found or "no distinctive words" for found in expected]


def test_the_map_draws_every_row_and_a_region_filters_failures(run):
    sides = figure(visit("atoms", colour="Uncertainty"), "map")["data"]
    assert [len(numbers(side["marker"]["color"])) for side in sides] == [600 - len(errors_of(run)), len(errors_of(run))]
    app = visit("failures", region="pca_0_-2_2_-2_2_2_0_2")
    assert f"{(numbers(sides[1]['x']) > 0).sum()} of the {len(errors_of(run))} errors meet" in words(app)
    assert "meet these filters" not in words(press(app, "Remove"))
    assert "meet these filters" not in words(visit("failures", region="pca_x", atom="99999", length="3"))


@pytest.mark.slow
def test_marking_moves_down_the_queue_and_changes_the_metrics(run):
    queue, app = secondguess.review(run).queue(4), visit("review")
    assert queue.iloc[0]["text"] in words(app)
    app.text_input[0].set_value("why")
    for verdict in ("Wrong label", "Model error", "Ambiguous", "Both right"):
        app = press(app, verdict)
    marks = secondguess.review(run).marks.loc[queue.index]
    assert marks["verdict"].tolist() == ["wrong_label", "model_error", "ambiguous", "correct"]
    assert (marks["label"].iloc[0], marks["note"].tolist()) == (queue.iloc[0]["alternative"], ["why", "", "", ""])
    assert "4 rows are reviewed: 1 wrong label" in words(app)
    assert "That is optimistic" in words(app)
    assert len(visit("review", list="Marked").dataframe[0].value) == 4

    app = visit("failures", row=str(queue.index[0]))
    app.text_input[-1].set_value("amended").run()
    assert secondguess.review(run).marks.at[queue.index[0], "note"] == "amended"
    press(app, "Clear")
    assert len(secondguess.review(run).marks) == 3


def test_a_mark_that_cannot_be_stored_says_so_and_stays_on_its_row(run, workspace):
    app = visit("review")
    (workspace / "judgements.sqlite").write_bytes(b"not a database" * 100)
    assert "Cannot use" in words(press(app, "Ambiguous"))
    assert "Cannot use" in words(app := visit("failures"))
    assert figure(app, "force")


def test_conflicting_duplicates_stand_with_the_neighbours(model_folder):
    data = reviews(100)
    data.loc[100] = data.loc[0].to_dict() | {"label": "neutral" if data.at[0, "label"] != "neutral" else "positive"}
    secondguess.analyze(model_folder, data, mc_passes=0, progress=False)
    shown = words(visit("review", row="0"))
    assert "The same text with another label" in shown
    assert "Row 100" in shown


def test_the_gate_on_the_page_is_that_of_the_command(run, tmp_path):
    options = {"risk": 0.3, "confidence": 0.9, "estimator": "knn", "of_class": "neutral", "max_missed": 0.3}
    expected = secondguess.gate(run, **options)
    app = visit("risk", max_risk="30", sure="90%", gate_by="kNN", watch="neutral", max_missed="30")
    assert f"The gate automates {expected.coverage:.1%}" in words(app)
    assert "--risk=0.3 --max-missed=0.3 --confidence=0.9 --class=neutral --estimator=knn" in app.code[0].value
    zipfile.ZipFile(io.BytesIO(zipped(expected))).extractall(tmp_path)
    assert secondguess.load(tmp_path / "gate").threshold == expected.threshold
    assert "The lowest risk that can be certified is" in words(visit("risk", max_risk="0.5"))


@pytest.mark.parametrize("page", ["overview", "atoms", "review", "risk"])
@pytest.mark.slow
def test_users_text_stays_text(tmp_path, page):
    classes, data = ["<script>![x](y)", "$5 *or* $6 <script>"], reviews(200)
    data = data.assign(text="<script>![x](y) " + data["text"], label=np.where(data["shop"] == "north", *classes))
    model = save(tmp_path / "model", *tiny_model(classes=classes))
    secondguess.analyze(model, data.rename(columns={"shop": "<script>"}), mc_passes=0, progress=False)
    app = visit(page, max_risk="99")
    assert "&lt;script&gt;" in markup(app)
    assert "<script>" not in markup(app)
    assert not any("<script>" in chart.proto.spec for chart in app.get("plotly_chart"))
    assert not any("![x](y)" in element.value for element in [*app.markdown, *app.caption])
