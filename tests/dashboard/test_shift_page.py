import pytest
from streamlit.testing.v1 import AppTest

import secondguess
from tests.dashboard.test_pages import figure, markup, numbers, visit, words
from tests.samples import AWKWARD, reviews

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("toy_attack")]


def test_a_run_without_shifted_texts_gives_the_command(run):
    app = visit("calibration")
    assert "has no shifted texts" in words(app)
    assert app.code[0].value == f"secondguess attack --workspace={run.folder.parents[1]} reviews"


def test_clean_and_shifted_stand_side_by_side(run):
    results = secondguess.attack(run, rows=60).shifts["attack"]
    app = visit("calibration", probabilities="Head dropout")
    before, after = (results[side]["calibration"]["head_dropout"]["ece"] for side in ("clean", "shifted"))
    assert f"goes from {before:.3f} to {after:.3f}" in words(app)
    assert f"flipped {results['attack']['flipped']} of the" in words(app)
    for side in ("clean", "shifted"):
        assert numbers(figure(app, f"reliability_{side}")["data"][2]["y"]).sum() == 60
    assert app.dataframe[0].value["name"].tolist() == ["Raw", "Temperature-scaled", "Head dropout"]
    assert len(figure(app, "movement")["layout"]["yaxis"]["ticktext"]) == 13
    assert "<del>" in markup(app)
    assert markup(app) != markup(visit("calibration", probabilities="Head dropout", texts_page="2"))


def test_only_a_tatu_model_is_called_tatu(run, tatu_folder, data_file):
    secondguess.analyze(tatu_folder, data_file, name="trusted", mc_passes=0)
    secondguess.attack(run, shared_with="trusted", kinds="synonyms", rows=40)
    for name, estimator, shading in (("reviews", "Head dropout", "Attention"), ("trusted", "TATU", "TATU's map")):
        failures = visit("failures", run=name)
        assert {"Head dropout", "TATU"} & set(failures.selectbox(key="estimator").options) == {estimator}
        assert failures.session_state["method"] == shading
    table = visit("calibration", run="reviews").dataframe[0].value
    assert table.loc[table["name"] == "TATU", "run"].tolist() == ["trusted"]
    assert set(table["run"]) == {"reviews", "trusted"}


def test_a_long_text_shows_its_changes_and_its_strongest_words(model_folder):
    data = reviews(60, negated=0).assign(text=lambda rows: "a chair " * 60 + rows["text"] + " the lamp" * 60)
    run = secondguess.attack(secondguess.analyze(model_folder, data, mc_passes=0), kinds="typos", rows=2)
    assert f"Strongest: '{run.attention(0).top(1)[0].text}'" in words(visit("failures", show="All", row="0"))
    diff = AppTest.from_string(
        "from secondguess_dashboard.widgets import text\n"
        "text.diff([('same', 'before ' * 99), ('added', 'x'), ('same', ' after' * 99)])"
    ).run()
    assert words(diff).split() == ["[…]", *["before"] * 12, "x", *["after"] * 14, "[…]"]


def test_shifted_texts_stay_text(awkward_run, tmp_path):
    path = tmp_path / "<i>$5 *or* $6.csv"
    reviews(30).assign(text=lambda rows: AWKWARD[1] + rows["text"], label=AWKWARD[0]).to_csv(path, index=False)
    run = secondguess.attack(awkward_run, kinds="typos", shift=path)
    for results in run.shifts.values():
        app = visit("calibration", shift=results["title"])
        assert f"On {results['rows']} shifted texts" in words(app)
        assert not any(part in markup(app) for part in ("<script>", "<!--", "<i>$5"))
        assert not any(part in element.value for part in AWKWARD for element in (*app.markdown, *app.caption))
