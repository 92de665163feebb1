import io
import json
import re
import shutil
import signal
import subprocess
from urllib.parse import parse_qs, urlsplit

import pandas as pd
import pytest
from playwright.sync_api import expect

import secondguess
from secondguess.analysis.geometry import Region
from secondguess_dashboard.widgets.frame import POLL_SECONDS
from tests.dashboard.browsing import SlowConnection, aim_at, chart, choose, click_line, click_mark, query_of, settle
from tests.samples import AWKWARD, command

pytestmark = pytest.mark.browser


def test_from_the_command_to_a_force_plot_and_back_after_a_reload(page, model_folder, data_file):
    arguments = command(
        "analyze",
        model_folder,
        data_file,
        "--name",
        "whole",
        "--mc-passes",
        2,
        "--serve",
        "--no-browser",
        "--json",
    )
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            page.goto(next(found[0] for line in process.stderr if (found := re.search(r"http://\S+", line))))
            assert json.loads(process.stdout.readline())["run"] == "whole"
            expect(chart(page, "estimators")).to_contain_text("MC-BALD")
            expect(page.get_by_test_id("stCode")).to_have_count(0)
            page.get_by_text("How this run was made").click()
            expect(page.get_by_test_id("stCode")).to_contain_text("secondguess analyze")

            page.get_by_role("link", name="Failures").first.click()
            page.get_by_role("combobox", name="True class").click()
            page.get_by_role("option", name="neutral").click()
            page.get_by_label("Text contains").fill("kettle")
            page.keyboard.press("Enter")
            rows = secondguess.show("whole").to_frame()
            rows = rows.query("label == 'neutral' and prediction != label and text.str.contains('kettle')")
            row = rows.sort_values("u_sr").iloc[2]
            score = f"{row['u_sue']:+.3f}".replace("-", "−")
            expect(page.locator(".sg-lead")).to_contain_text(f"{len(rows)} of the")
            click_line(page, 2)

            for _ in ("after the click", "after a reload"):
                expect(page.locator(".sg-passage")).to_have_text(row["text"])
                expect(page.locator(".sg-lead")).to_contain_text(f"{len(rows)} of the")
                expect(page.get_by_label("Text contains")).to_have_value("kettle")
                expect(chart(page, "force").locator(".annotation-text")).to_have_text([score])
                expect(chart(page, "force").locator(".barlayer .point").first).to_be_attached()
                assert parse_qs(urlsplit(page.url).query) == {
                    "run": ["whole"],
                    "true": ["neutral"],
                    "search": ["kettle"],
                    "row": [str(row["row"])],
                }
                page.reload()
        finally:
            process.send_signal(signal.SIGTERM)


def test_the_url_follows_the_view_across_runs_and_back(page, run, url):
    shutil.copytree(run.folder, run.folder.with_name("copy"))
    page.goto(f"{url}/failures?run=reviews&true=neutral&estimator=SUE&column=price&min=50")
    expect(page.locator(".sg-lead")).to_contain_text("these filters")
    choose(page, "Run", "copy")
    expect(page).to_have_url(f"{url}/failures?run=copy")
    expect(page.locator(".sg-lead")).to_contain_text("in all 600 rows")
    choose(page, "True class", "positive")
    page.get_by_role("link", name="Risk and coverage").first.click()
    expect(page).to_have_url(f"{url}/risk?run=copy")
    settle(page)
    page.go_back()
    settle(page)
    expect(page).to_have_url(f"{url}/failures?run=copy&true=positive")
    expect(page.locator(".sg-lead")).to_contain_text("these filters")


def test_a_chart_out_of_sight_is_drawn_when_it_is_scrolled_to_or_printed(page, run, url):
    page.goto(f"{url}/failures")
    expect(page.locator(".st-key-stacked_forces_chart .stPlotlyChart")).to_be_attached()
    settle(page)
    expect(page.locator(".st-key-stacked_forces_chart .barlayer")).to_have_count(0)
    expect(chart(page, "stacked_forces").locator(".barlayer .point").first).to_be_visible()
    page.goto(f"{url}/atoms")
    expect(page.locator(".st-key-map_chart .stPlotlyChart")).to_be_attached()
    settle(page)
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    expect(page.locator(".st-key-map_chart .scatterlayer .point")).to_have_count(len(run.rows))


def test_an_open_page_shows_a_later_analysis(page, run, url, model_folder, data_file):
    page.goto(url)
    expect(page).to_have_url(f"{url}/?run=reviews")
    expect(page.locator(".sg-findings")).to_contain_text(f"of {run.is_test.sum()} test rows")
    later = secondguess.analyze(model_folder, pd.read_csv(data_file)[:200], name="reviews", mc_passes=0)
    expect(page.locator(".sg-findings")).to_contain_text(f"of {later.is_test.sum()} test rows")


def test_a_confusion_cell_filters_failures_even_if_a_poll_crosses_the_answer(page, run, url):
    connection = SlowConnection(page)
    page.goto(url)
    cell = chart(page, "confusion").locator(".textpoint").nth(3)
    # Off its centre, since the whole cell should take the click.
    point = aim_at(page, cell, dx=45)
    with connection.stalled(POLL_SECONDS + 1):
        page.mouse.click(*point, delay=50)
    settle(page)
    rows = run.to_frame().query("split == 'test' and label == 'neutral' and prediction == 'negative'")
    expect(page.locator(".sg-lead")).to_contain_text(f"{len(rows)} of the")
    assert urlsplit(page.url).path == "/failures"
    assert parse_qs(urlsplit(page.url).query)["run"] == [run.name]


def test_a_calibration_bin_lists_its_rows_and_leads_to_one(page, run, url):
    page.goto(f"{url}/calibration")
    rows = run.to_frame().query("split == 'test' and confidence >= 14 / 15")
    for reopened in (False, True):
        click_mark(page, chart(page, "reliability_raw").locator(".barlayer .point").last)
        expect(page.get_by_role("dialog")).to_contain_text(f"On the {len(rows)} test rows")
        if not reopened:
            page.keyboard.press("Escape")
            expect(page).not_to_have_url(re.compile("bin="))
    click_line(page, 0)
    surest_error = rows.query("label != prediction").nlargest(1, "confidence")
    expect(page.locator(".sg-passage")).to_have_text(surest_error["text"].item())


def test_an_attack_shows_as_diffs_and_another_run_starts_afresh(page, run, url, toy_attack, tatu_run):
    secondguess.attack(run, rows=40)
    page.goto(f"{url}/calibration?run=reviews")
    expect(page.locator(".sg-diff ins").first).to_have_text(re.compile("grey|plain|usual|again"))
    # Scrolling closes an open list.
    page.get_by_role("combobox", name="Shifted texts").evaluate("box => box.scrollIntoView({block: 'center'})")
    settle(page)
    page.get_by_role("combobox", name="Shifted texts").click()
    page.get_by_role("option", name="Typos").click()
    expect(page).to_have_url(re.compile("shift=Typos"))
    page.reload()
    expect(page.get_by_role("combobox", name="Shifted texts")).to_have_value("Typos")
    settle(page)
    page.get_by_role("combobox", name="Run").click()
    page.get_by_role("option", name="trusted").click()
    expect(page.locator(".st-key-reliability_tatu_panel")).to_contain_text("TATU, at its own temperature")
    assert "shift" not in query_of(page)


def test_a_chart_downloads_as_svg_and_its_numbers_as_csv(page, run, url):
    page.goto(f"{url}/risk")
    page.get_by_test_id("stPopoverButton").first.click()
    page.get_by_role("radio", name="SVG").click()
    page.keyboard.press("Escape")
    settle(page)
    panel = page.locator(".st-key-risk_coverage_panel")
    expect(panel.locator(".js-plotly-plot")).to_have_count(1)
    panel.locator(".js-plotly-plot").hover()
    with page.expect_download() as image:
        panel.get_by_role("button", name=re.compile("Download plot")).click()
    with page.expect_download() as table:
        panel.get_by_role("button", name="CSV").click()
    assert "Oracle" in image.value.path().read_text()
    curves = pd.read_csv(io.BytesIO(table.value.path().read_bytes()))
    assert curves["sue"].iloc[-1] == pytest.approx(1 - run.evaluation["accuracy"])


def test_users_text_shows_literally(page, awkward_run, url):
    page.goto(url)
    expect(chart(page, "confusion").locator("g.ytick")).to_have_text(AWKWARD)
    expect(page.get_by_role("combobox", name="Run")).to_have_value(awkward_run.name)
    page.goto(f"{url}/failures")
    expect(page.locator(".sg-passage")).to_contain_text(" ".join(AWKWARD[::-1]))
    page.get_by_role("combobox", name="True class").click()
    expect(page.get_by_role("option")).to_have_text(AWKWARD)


def test_a_failure_leads_to_its_maps_and_a_word_to_its_errors(page, run, url):
    row = run.to_frame().query("label != prediction").sort_values("u_sr").iloc[20]
    page.goto(f"{url}/failures?run=reviews&row={row['row']}")
    page.get_by_role("link", name="Compare methods").click()
    page.get_by_role("button", name="Explain this row").click()
    lines = page.locator(".sg-line")
    expect(lines).to_have_text([row["text"]] * 6)
    last_words = [lines.nth(number).locator("span").last.bounding_box()["x"] for number in range(6)]
    assert max(last_words) - min(last_words) < 1
    expect(lines.nth(1).locator("span").last).to_have_attribute("title", re.compile(r"\(probability\)"))
    page.reload()
    expect(lines).to_have_text([row["text"]] * 6)
    word = chart(page, "error_words").locator("g.ytick").first.text_content()
    click_mark(page, chart(page, "error_words").locator(".barlayer .point").first)
    expect(page.get_by_label("Text contains")).to_have_value(word)


def test_two_tabs_try_edits_at_once(page, browser, run, url):
    tabs = {"awful": page, "lovely": browser.new_context(storage_state=page.context.storage_state()).new_page()}
    for tab in tabs.values():
        tab.goto(f"{url}/try_it?run=reviews&own=true")
    for word, tab in tabs.items():
        tab.get_by_label("Text", exact=True).fill(f"the lamp was {word}")
        tab.get_by_role("button", name="Predict").click()
    for (word, tab), name in zip(tabs.items(), ("negative", "positive"), strict=True):
        expect(tab.locator(".sg-lead")).to_contain_text(f"The model says “{name}”")
        expect(tab.locator(".sg-line")).to_have_text([f"the lamp was {word}"] * 5)
        expect(chart(tab, "percentiles")).to_contain_text("MC-BALD")
    tabs["lovely"].close()
    page.get_by_label("Text", exact=True).fill(f"{AWKWARD[0]} {AWKWARD[1]} was grey")
    page.keyboard.press("Control+Enter")
    expect(page.locator(".st-key-edited .sg-line")).to_have_text([f"{AWKWARD[0]} {AWKWARD[1]} was grey"] * 5)
    expect(page.locator(".st-key-original .sg-line").first).to_have_text("the lamp was awful")


def test_from_a_force_bar_to_its_atom_and_from_the_map_to_its_rows(page, url, run):
    page.goto(f"{url}/failures")
    click_mark(page, chart(page, "force").locator(".barlayer .trace").last.locator(".point").first)
    expect(page.locator(".st-key-class_mix_panel")).to_contain_text("PMI with errors")
    (atom,) = parse_qs(urlsplit(page.url).query)["atom"]
    assert int(atom) in run.sue_terms.loc[[run.scores["sr"][run.rows["wrong"]].idxmin()], "atom"].tolist()

    area = chart(page, "map").locator(".nsewdrag")
    expect(area).to_be_attached()
    settle(page)
    area.scroll_into_view_if_needed()
    box = area.bounding_box()
    for step, (x, y) in enumerate([(0.5, 0.03), (0.01, 0.01), (0.01, 0.99), (0.5, 0.99)]):
        page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"], steps=5)
        if step == 0:
            page.mouse.down()
    page.mouse.up()
    expect(page.get_by_text("selected region")).to_be_visible()
    region = Region.parse(parse_qs(urlsplit(page.url).query)["region"][0])
    inside = region.holds(run.embedding_map()).sum()
    assert 0 < inside < 600
    expect(page.locator(".sg-lead")).to_contain_text(f"{inside} of the 600 rows")


def test_keys_mark_rows_but_not_while_a_note_is_typed(page, url, run):
    queue = secondguess.review(run).queue(3)
    page.goto(f"{url}/review")
    page.get_by_placeholder("A note").press_sequentially("we saw a typo")
    page.get_by_role("heading", name="Which labels are wrong?").click()
    for place, key in enumerate("we"):
        settle(page)
        page.keyboard.press(key)
        expect(page.locator(".sg-passage")).to_have_text(queue.iloc[place + 1]["text"])
    page.reload()
    expect(page.locator(".sg-passage")).to_have_text(queue.iloc[2]["text"])
    marks = secondguess.review(run).marks.loc[queue.index[:2], ["verdict", "note"]]
    assert marks.to_numpy().tolist() == [["wrong_label", "we saw a typo"], ["model_error", ""]]
    with page.expect_download() as download:
        page.get_by_role("button", name="Parquet").click()
    assert pd.read_parquet(download.value.path()).at[queue.index[0], "label"] == queue.iloc[0]["alternative"]
