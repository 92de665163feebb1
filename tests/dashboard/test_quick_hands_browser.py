"""Each action happens once, on the row that was shown, and what was typed stays."""

import codecs

import pandas as pd
import pytest
from playwright.sync_api import expect

import secondguess
from tests.dashboard.browsing import SlowConnection, downloaded, settle
from tests.samples import free_port

pytestmark = pytest.mark.browser

NOTE_SHOWN_ROWS = """() => {
  window.shown = [];
  const note = () => shown.push(document.querySelector(".sg-passage").textContent);
  document.addEventListener("keydown", note, true);
}"""


def test_quick_keys_mark_only_rows_that_were_shown(page, url, run):
    connection, queue = SlowConnection(page), secondguess.review(run).queue(20)
    page.goto(f"{url}/review")
    expect(page.locator(".sg-passage")).to_have_text(queue.iloc[0]["text"])
    settle(page)
    with connection.stalled(1):
        page.keyboard.type("awe")
    expect(page.locator(".sg-passage")).to_have_text(queue.iloc[1]["text"])
    assert secondguess.review(run).marks["verdict"].to_dict() == {queue.index[0]: "ambiguous"}

    settle(page)
    page.evaluate(NOTE_SHOWN_ROWS)
    for pause in (300, 500, 100, 700, 300, 1000, 400, 300):
        page.keyboard.press("e")
        page.wait_for_timeout(pause)
    settle(page)
    expect(page.get_by_test_id("stException")).to_have_count(0)
    marked = secondguess.review(run).marks.index.drop(queue.index[0])
    assert set(run.rows.loc[marked, "text"]) == set(page.evaluate("shown"))
    expect(page.locator(".sg-passage")).to_have_text(queue.iloc[len(marked) + 1]["text"])


def test_two_reviewers_overwrite_nothing_and_download_each_others_marks(page, browser, url, run, data_file):
    queue = secondguess.review(run).queue(2)
    other = browser.new_context(storage_state=page.context.storage_state()).new_page()
    for tab in (page, other):
        tab.goto(f"{url}/review")
        expect(tab.locator(".sg-passage")).to_have_text(queue.iloc[0]["text"])
    for tab, verdict, place in ((page, "Wrong label", 0), (other, "Ambiguous", 0), (other, "Wrong label", 1)):
        settle(tab)
        tab.locator(".st-key-reviewed").get_by_role("button", name=verdict).click()
        expect(tab.locator(".sg-passage")).not_to_have_text(queue.iloc[place]["text"])
    other.close()

    file = downloaded(page, page.locator(".st-key-corrections_panel").get_by_role("button", name="CSV").last)
    assert file.read_bytes().startswith(codecs.BOM_UTF8)  # Or Excel garbles what is not ASCII.
    corrected, expected = pd.read_csv(file), pd.read_csv(data_file)
    expected.loc[queue.index, "label"] = queue["alternative"]
    pd.testing.assert_frame_equal(corrected[expected.columns], expected)


def test_typed_words_stay_when_other_controls_change(page, url, study):
    page.goto(f"{url}/review?run=reviews")
    page.get_by_placeholder("A note").fill("half a thought")
    for button, note in (("Skip", ""), ("Back", "half a thought")):
        settle(page)
        page.get_by_role("button", name=button).click()
        expect(page.get_by_placeholder("A note").first).to_have_value(note)

    page.goto(f"{url}/try_it?run=reviews")
    page.get_by_label("Text", exact=True).fill("the lamp was lovely")
    page.get_by_role("combobox", name="Surest errors").click()
    page.keyboard.press("Escape")
    expect(page.locator(".st-key-edited .sg-line").first).to_have_text("the lamp was lovely")
    page.reload()
    expect(page.get_by_label("Text", exact=True)).to_have_value("the lamp was lovely")

    page.goto(f"{url}/studies?view=new")
    page.get_by_label("Question").fill("Is it clear?")
    page.get_by_role("radio", name="Two side by side").click()
    settle(page)
    expect(page.get_by_label("Question")).to_have_value("Is it clear?")


def test_a_double_click_invites_everyone_once(page, url, study):
    page.goto(f"{url}/studies?study=blind&view=Raters")
    page.get_by_label("Or how many").fill("3")
    page.get_by_role("button", name="Make links").dblclick(delay=120)
    expect(page.locator(".st-key-links_panel code")).to_contain_text("R3")
    settle(page)
    links = page.locator(".st-key-links_panel code").inner_text().splitlines()
    assert [line.split()[0] for line in links] == secondguess.study.show("blind").raters.index.tolist()
    assert len(links) == 3


def test_an_unexpected_error_reaches_the_servers_log(page, run, tmp_path, monkeypatch, capfd):
    (tmp_path / "sitecustomize.py").write_text("from secondguess.analysis import findings\nfindings.overview = None")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with secondguess.serve(browser=False, wait=False, port=free_port()) as dashboard:
        page.goto(dashboard.url)
        expect(page.get_by_test_id("stException")).to_be_visible()
    assert "'NoneType' object is not callable" in capfd.readouterr().err
