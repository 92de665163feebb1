import json
import shutil
from urllib.error import URLError
from urllib.request import urlopen

import pytest

import secondguess
from tests.dashboard.test_pages import figure, markup, press, visit, words
from tests.samples import AWKWARD, free_port, simulate_rater
from tests.studies.test_results import noisy

pytestmark = pytest.mark.slow


def field(app, label):
    return next(widget for widget in app.text_input if widget.label.startswith(label))


def test_with_no_run_or_a_mistake_the_form_says_so(study_workspace, workspace):
    assert "There is no study yet" in words(visit("studies"))
    shutil.copytree(study_workspace / "cached_runs", workspace / "cached_runs")
    app = visit("studies")
    assert app.multiselect[0].value == ["TATU's map on trusted", "SHAP on reviews", "Random on reviews"]
    assert "name must have" in words(press(app, "Create and preview"))
    assert "five labels" in words(field(app, "Labels").set_value("a|b").run())
    assert secondguess.study.list() == []


@pytest.mark.parametrize("name", ["blind", "sides"])
def test_the_results_show_without_any_run(study, workspace, name):
    shutil.rmtree(workspace / "cached_runs")
    assert "no ratings yet" in words(visit("studies", study=name, view="Results"))
    for seed in range(3):
        simulate_rater(secondguess.study.show(name), f"S{seed}", noisy([4.5, 3, 1.5], seed), comment="too faint")
    app, found = visit("studies", study=name), secondguess.study.results(name)
    assert ("3 of 3 raters have finished" in words(app), "too faint" in words(app)) == (True, True)
    counts = found.means["counts"][0]
    assert [trace["x"][0] for trace in figure(app, "answers")["data"]] == [n / sum(counts) for n in counts]
    assert figure(app, "differences")["data"][0]["x"] == found.differences.loc[0, ["low", "high"]].tolist()
    assert figure(app, "differences")["layout"]["yaxis"]["ticktext"][-3:] == ["S0", "S1", "S2"]
    assert [len(trace["x"]) for trace in figure(app, "faithful")["data"]] == [12] * 3


def test_links_are_made_renewed_and_revoked(study):
    app = visit("studies", study="blind", view="Raters")
    field(app, "Pseudonyms").set_value("Ann, Ben")
    first = press(app, "Make links").code[1].value
    assert ([line.split()[0] for line in first.splitlines()], "loopback" in words(app)) == (["Ann", "Ben"], True)
    field(app, "Pseudonyms").set_value("Ann")
    assert "already has" in words(press(app, "Make links"))
    field(app, "Base URL").set_value("https://rate.example.org")
    app.selectbox(key="managed_rater").select("Ben").run()
    ann, ben = press(app, "New link").code[1].value.splitlines()
    assert (ann in first, ben.startswith("Ben  https://rate.example.org/r/")) == (True, True)
    assert "Ben" not in press(app, "Revoke the link").code[1].value
    assert secondguess.study.show(study).raters["revoked"].tolist() == [False, True]


def test_the_rating_pages_open_and_close_and_a_rater_is_erased(study):
    app = visit("studies", study="blind", view="Raters")
    field(app, "Base URL").set_value(f"http://127.0.0.1:{(port := free_port())}")
    link = press(app, "Make links").code[1].value.split()[1]
    assert f"--port={port}" in app.code[0].value
    press(app, "Open the rating pages")
    with urlopen(link) as page:
        assert b"I agree" in page.read()
    press(app, "Close the rating pages")
    with pytest.raises(URLError):
        urlopen(link)
    press(app.selectbox(key="managed_rater").select("R1").run(), "Erase the rater")
    assert secondguess.study.show(study).raters.empty


@pytest.mark.parametrize("view", ["Preview", "Raters", "Results", "new", "../9"])
def test_users_text_is_never_markup(awkward_run, view):
    wording, conditions = " ".join(AWKWARD), [(awkward_run, "attention"), (awkward_run, "random")]
    study = secondguess.study.create(wording, conditions, texts=2, question=wording, scale=AWKWARD)
    simulate_rater(study, wording, lambda turn: 3, expertise=wording, comment=wording)
    app = visit("studies", view=view, text="1" if view == "Preview" else "999")
    interpreted = [e.value for kind in ("markdown", "caption", "title") for e in app.get(kind)]
    charts = [json.dumps(json.loads(chart.proto.spec)) for chart in app.get("plotly_chart")]
    frames = [frame.proto.srcdoc for frame in app.get("iframe")]
    assert not any(part in text for part in AWKWARD for text in interpreted)
    assert not any(
        part in text for part in ("<script>alert", "<!-- x", "<b>$6") for text in [markup(app), *charts, *frames]
    )
    assert not any("$" in chart for chart in charts)
    assert (bool(frames), bool(charts)) == (view == "Preview", view in ("Results", "../9"))
