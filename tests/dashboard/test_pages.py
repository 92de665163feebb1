import base64
import html
import json
import re
import shutil
import subprocess
import sys
import threading
import time
from importlib.resources import files
from unittest import mock

import numpy as np
import pytest
from streamlit.testing.v1 import AppTest

import secondguess
from secondguess.files.writing import write_json
from secondguess_dashboard import reading_ahead
from secondguess_dashboard.widgets import controls
from secondguess_dashboard.widgets.row_table import PAGE_ROWS
from tests.samples import AWKWARD, reviews, rewrite_manifest, tiny_model

APP = str(files("secondguess_dashboard") / "app.py")
PAGES = ["overview", "failures", "atoms", "review", "saliency", "calibration", "risk"]


def visit(page="overview", **query):
    app = AppTest.from_file(APP, default_timeout=60)
    if "run" in query:
        app.query_params["run"] = query["run"]
    # A first run would read every installed package's metadata in search of components, and ours has none.
    with mock.patch("streamlit.components.v2.manifest_scanner.scan_component_manifests", list):
        app.run().switch_page(f"views/{page}.py")
    app.query_params.update(query)
    app.session_state["provenance"] = True  # Overview's expander, which is empty until it is opened.
    app.run()
    assert not app.exception
    return app


def press(app, label):
    app = next(button for button in app.button if button.label == label).click().run()
    assert not app.exception
    return app


def markup(app):
    return "\n".join(body for element in app.get("html") if not (body := element.proto.body).startswith("<style>"))


def words(app):
    return html.unescape(
        re.sub(r"<[^>]+>", " ", re.sub(r'<span (style|class="sg-unread")[^>]*>([^<]*)</span>', r"\2", markup(app)))
    )


def figure(app, name):
    return next(json.loads(c.proto.spec) for c in app.get("plotly_chart") if c.proto.id.endswith(f"-{name}_chart"))


def numbers(values):
    """Plotly sends NumPy arrays packed."""
    return (
        np.frombuffer(base64.b64decode(values["bdata"]), values["dtype"])
        if isinstance(values, dict)
        else np.array(values)
    )


def errors_of(run):
    return run.to_frame().query("label != prediction")


def test_with_no_runs_it_says_how_to_make_one():
    app = visit()
    assert app.title[0].value == "No runs yet"
    assert "secondguess analyze MODEL DATA" in [code.value for code in app.code]


def test_overview(run):
    app = visit()
    test = run.to_frame().query("split == 'test'")
    assert f"right on {(test['label'] == test['prediction']).mean():.1%} of {len(test)} test rows" in words(app)
    assert f"of the {len(errors_of(run))} errors" in words(app)
    assert sum(int(cell) for cell in figure(app, "confusion")["data"][1]["text"]) == len(test)
    assert len(figure(app, "estimators")["layout"]["yaxis"]["ticktext"]) == 13
    assert app.dataframe[0].value["rows"].sum() == run.is_test.sum()
    assert all(metric.help for metric in app.metric)


@pytest.mark.parametrize(("name", "key"), [("SR", "sr"), ("SUE", "sue"), ("MC-PV", "mc_pv")])
def test_failures_come_most_confident_first(run, name, key):
    expected = errors_of(run).sort_values(f"u_{key}", kind="stable")["text"][:PAGE_ROWS]
    assert visit("failures", estimator=name).dataframe[0].value["text"].tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("query", "condition"),
    [
        ({"true": "neutral"}, "label == 'neutral'"),
        ({"predicted": "positive", "split": "test"}, "prediction == 'positive' and split == 'test'"),
        ({"search": "KETTLE"}, "text.str.contains('kettle')"),
        ({"column": "shop", "is": "north"}, "shop == 'north'"),
        ({"column": "price", "min": "20", "max": "60"}, "price.astype('int').between(20, 60)"),
    ],
)
@pytest.mark.slow
def test_filters_in_the_url(run, query, condition):
    expected = errors_of(run).query(condition).sort_values("u_sr", kind="stable")
    app = visit("failures", **query)
    assert 0 < len(expected) < len(errors_of(run))
    assert f"{len(expected)} of the {len(errors_of(run))} errors meet" in words(app)
    assert app.dataframe[0].value["text"].tolist() == expected["text"][:PAGE_ROWS].tolist()


def test_a_filter_can_match_nothing(run):
    app = visit("failures")
    assert "None of the" in words(app.slider(key="confidence").set_value((0.0, 20.0)).run())
    assert "None of the" in words(visit("failures", search="(["))


def test_a_linked_row_opens_on_its_page_and_its_bars_add_up(run):
    row = errors_of(run).sort_values("u_sr").iloc[25]
    app = visit("failures", row=str(row["row"]))
    assert row["text"] in words(app)
    assert row["text"] in app.dataframe[0].value["text"].tolist()
    blue, red, score = figure(app, "force")["data"]
    assert sum(blue["x"]) - sum(red["x"]) == pytest.approx(row["u_sue"])
    assert score["x"] == pytest.approx([row["u_sue"]])
    assert len(numbers(figure(app, "percentiles")["data"][0]["x"])) == 13
    assert len(figure(app, "stacked_forces")["data"][2]["x"]) == PAGE_ROWS


@pytest.mark.parametrize("page", PAGES)
@pytest.mark.slow
def test_nonsense_in_the_url_is_ignored(run, page):
    query = dict.fromkeys(
        [
            "run",
            "row",
            "true",
            "estimator",
            "column",
            "bin",
            "bins",
            "coverage",
            "class",
            "method",
            "beside",
            "words_by",
            "atom",
            "list",
            "layout",
            "max_risk",
            "watch",
        ],
        "../9e99",
    )
    assert visit(page, **query).get("dataframe" if page == "review" else "plotly_chart")


def test_the_coverage_slider_counts_what_is_left(run):
    app = visit("risk", estimator="SUE")
    app.slider(key="coverage").set_value(60).run()
    assert [name for name in app.dataframe[-1].value if "left" in name] == ["Errors left at 60%"]
    test = run.to_frame().query("split == 'test'")
    accepted = test.nsmallest(int(0.6 * len(test)), "u_sue")
    shown = {metric.label: metric.value for metric in app.metric}
    assert (shown["To a person"], shown["Errors left"]) == (
        str(len(test) - len(accepted)),
        str((accepted["label"] != accepted["prediction"]).sum()),
    )
    assert {"Oracle", "Random", "SUE", "MC-BALD"} <= {
        trace.get("name") for trace in figure(app, "risk_coverage")["data"]
    }


def test_calibration_bins_hold_the_test_rows(run):
    for query in ({}, {"class": "neutral"}, {"binning": "Equal counts", "bins": "5"}):
        app = visit("calibration", **query)
        for variant in ("raw", "scaled"):
            assert numbers(figure(app, f"reliability_{variant}")["data"][2]["y"]).sum() == run.is_test.sum()
    assert np.ptp(numbers(figure(app, "reliability_raw")["data"][2]["y"])) <= 1


def test_a_bin_lists_its_rows(run):
    expected = run.to_frame().query("split == 'test' and confidence >= 14 / 15")
    app = visit("calibration", bin="raw-15")
    assert f"On the {len(expected)} test rows in this bin" in words(app)
    assert set(app.dataframe[0].value["text"]) <= set(expected["text"])


@pytest.mark.parametrize("page", [*PAGES, "try_it"])
@pytest.mark.slow
def test_users_text_is_never_markup(awkward_run, page):
    app = visit(page, **({"class": AWKWARD[1]} if page == "calibration" else {}))
    interpreted = [e.value for kind in ("markdown", "caption", "title", "warning", "info") for e in app.get(kind)]
    charts = [
        json.dumps(json.loads(chart.proto.spec)["data"]) + json.dumps(json.loads(chart.proto.spec)["layout"])
        for chart in app.get("plotly_chart")
    ]
    assert not any(part in text for part in AWKWARD for text in interpreted)
    assert not any(part in text for part in ("<script>", "<!--", "<b>$6") for text in [markup(app), *charts])
    assert not any("$" in chart for chart in charts)
    if page in ("failures", "saliency", "try_it"):
        assert " ".join(AWKWARD[::-1]) in words(app)


@pytest.mark.parametrize("rows", [1, 40])
@pytest.mark.slow
def test_a_run_that_lacks_things_explains_them(model_folder, tmp_path, rows):
    reviews(rows, negated=0).to_csv(tmp_path / "few.csv", index=False)
    secondguess.analyze(model_folder, tmp_path / "few.csv", mc_passes=0)
    assert "made no errors" in words(visit("failures"))
    assert "SUE is left out" in words(visit("failures", show="All"))
    assert ("too few calibration rows" in words(visit("calibration"))) == (rows == 1)
    for page in ("overview", "risk"):
        app = visit(page)
        assert "without MC dropout" in words(app)
        assert app.code[0].value.startswith("secondguess analyze")


@pytest.mark.slow
def test_hundreds_of_classes_stay_readable():
    classes = [f"intent_{number}" for number in range(348)]
    model, tokenizer = tiny_model(classes=classes)
    secondguess.analyze(
        model, reviews(6000).assign(label=np.resize(classes[:-1], 6000)), tokenizer=tokenizer, mc_passes=0
    )
    overview = visit()
    assert len(figure(overview, "confusion")["layout"]["xaxis"]["ticktext"]) == 12
    assert "no test rows" in overview.dataframe[0].value["note"].tolist()
    assert len(figure(visit("failures"), "probabilities")["layout"]["yaxis"]["ticktext"]) <= 6
    assert visit("calibration", **{"class": "intent_347"}).get("plotly_chart")


def test_work_in_progress_shows_and_a_stopped_run_says_how_to_resume(run):
    rewrite_manifest(run.folder, run.manifest | {"pending": ["mc_pv"]})
    beat = {"description": "MC dropout", "share_done": 0.4, "time": time.time()}
    write_json(run.folder / "activity.json", beat)
    assert "MC dropout: 40% done" in words(visit())
    write_json(run.folder / "activity.json", beat | {"time": 0})
    assert "stopped before MC-PV" in words(visit())


def test_a_damaged_run_leaves_the_others_open(run):
    damaged = shutil.copytree(run.folder, run.folder.with_name("damaged"))
    (damaged / "manifest.json").write_text("{")
    app = visit()
    assert "or damaged" in words(app.selectbox(key="run").select("damaged").run())
    assert "test rows" in words(app.selectbox(key="run").select("reviews").run())


@pytest.mark.slow
def test_browsing_imports_no_torch(explained_run):
    script = (
        "import sys\nfrom streamlit.testing.v1 import AppTest\n"
        f"app = AppTest.from_file({APP!r}, default_timeout=60).run()\n"
        f"assert all(app.switch_page(f'views/{{page}}.py').run().get('download_button') for page in {PAGES})\n"
        "assert not {'torch', 'transformers', 'numba', 'shap', 'captum'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("rows", ["texts", "pairs", "unlabelled"])
@pytest.mark.slow
def test_every_page_opens_with_a_sentence_and_names_no_option(model_folder, rows):
    data = {
        "texts": reviews(80),
        "unlabelled": reviews(80)[["text"]],
        "pairs": reviews(80).assign(text_pair="a lamp"),
    }
    secondguess.analyze(model_folder, data[rows], mc_passes=0)
    for page in [*PAGES, "try_it", "compare", "studies", "report", "new_analysis"]:
        app = visit(page)
        assert re.search('class="sg-(lead|findings|notice)', markup(app)), page
        assert not re.search(r"\s--[a-z]", words(app)), page


def test_a_linked_row_opens_though_the_filters_leave_it_out(run):
    row = run.to_frame().query("label == prediction").iloc[5]
    shown = words(visit("failures", row=str(row["row"])))
    assert (row["text"] in shown, "does not meet these filters" in shown) == (True, True)
    assert "This run has no row 9999" in words(visit("failures", row="9999"))


def test_the_boxes_show_the_address_though_the_first_run_never_reached_the_browser(run):
    shutil.copytree(run.folder, run.folder.with_name("newer"), copy_function=shutil.copy)
    app = visit("failures", run="reviews", true="neutral", estimator="SUE", search="lamp")
    app.session_state[controls.MADE_AT] = dict.fromkeys(app.session_state[controls.MADE_AT], time.monotonic() + 60)
    boxes = {box.label: box.proto for box in app.run().selectbox}
    assert [boxes[name].options[boxes[name].default] for name in ("Run", "Most confident by")] == ["reviews", "SUE"]
    assert (boxes["True class"].set_value, boxes["True class"].raw_value) == (True, "neutral")
    assert app.text_input(key="search").proto.default == "lamp"


def test_a_table_that_reports_the_row_that_it_was_given_changes_no_address():
    def page():
        import streamlit as st

        from secondguess_dashboard.widgets.row_table import picking

        options = picking([7, 8], key="rows", selected=7, on_pick=st.text)
        for line in (0, 1, 1, 0):
            st.session_state[options["key"]] = {"selection": {"rows": [line], "cells": []}}
            options["on_select"]()

    assert [one.value for one in AppTest.from_function(page).run().text] == ["8", "7"]


def test_the_other_pages_are_worked_out_while_the_first_is_read(run, monkeypatch):
    monkeypatch.setattr(reading_ahead, "LEAST_ROWS", 0)
    visit("calibration")
    for thread in threading.enumerate():
        if thread.name == reading_ahead.THREAD:
            thread.join()
    for slow in ("analysis.geometry.main_axes", "labels.queue.doubt_labels", "analysis.atoms._merged"):
        monkeypatch.setattr(f"secondguess.{slow}", None)
    assert visit("atoms").get("plotly_chart") and visit("review").get("dataframe")
