import re
import shutil

import pytest
from PIL import Image
from playwright.sync_api import expect

import secondguess
from tests.dashboard.browsing import choose, downloaded, open_tab, pin, settle

pytestmark = pytest.mark.browser


def test_from_pins_to_slides_and_to_a_report_that_opens_offline(page, browser, run, url, tmp_path):
    page.goto(f"{url}/failures?run=reviews&row=3&show=All")
    pin(page, "sample", "A row <b>")
    pin(page, "percentiles_panel", "Its scores")
    page.goto(f"{url}/report")
    page.get_by_role("button", name="Present").click()
    expect(page.locator(".sg-slide")).to_have_text("A row <b>")
    expect(page.locator(".sg-line")).to_have_text([run.rows.at[3, "text"]])
    expect(page.get_by_test_id("stHeader")).to_be_hidden()
    settle(page)
    for key, caption in (("ArrowRight", "Its scores"), ("PageUp", "A row <b>"), ("PageDown", "Its scores")):
        page.keyboard.press(key)
        expect(page.locator(".sg-slide")).to_have_text(caption)
        settle(page)
    expect(page.get_by_role("button", name="End")).to_be_visible()
    page.keyboard.press("Escape")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download the report").click()
    download.value.save_as(tmp_path / "report.html")

    offline, problems = browser.new_page(offline=True), []
    offline.on("console", lambda message: problems.extend([message.text] * (message.type == "error")))
    offline.on("pageerror", problems.append)
    offline.goto((tmp_path / "report.html").as_uri())
    offline.evaluate("window.drawn.then(() => null)")
    assert offline.locator(".chart .cartesianlayer").count() == offline.locator(".chart").count() > 10
    expect(offline.locator("figure .sg-lead")).to_have_text(["A row <b>", "Its scores"])
    offline.close()
    assert problems == []


def test_the_report_has_every_pin_as_it_stands_at_the_click(page, run, url):
    shutil.copytree(run.folder, run.folder.with_name("copy"))
    page.goto(f"{url}/?run=reviews")
    pin(page, "confusion_panel", "First pin")
    open_tab(page, "Report")
    expect(page.locator(".sg-lead")).to_contain_text("It has 1 pin.")
    open_tab(page, "Overview")
    choose(page, "Run", "copy")
    pin(page, "confusion_panel", "Second pin")
    pin(page, "estimators_panel", "Third pin")
    open_tab(page, "Report")
    expect(page.locator(".sg-lead")).to_contain_text("It has 3 pins.")
    expect(page.get_by_role("link", name="Its page").first).to_have_attribute("href", "./?run=reviews")

    settle(page)
    page.get_by_role("button", name="Later").first.dblclick()
    expect(page.get_by_label("Caption").first).to_have_value("Second pin")
    settle(page)
    page.get_by_role("button", name="Remove").last.click()
    page.get_by_role("button", name="Remove this pin for good").click()
    expect(page.locator(".sg-lead")).to_contain_text("It has 2 pins.")
    settle(page)
    page.get_by_label("Caption").first.fill("Typed pin")
    report = downloaded(page, page.get_by_role("button", name="Download the report")).read_text()
    assert re.findall(r">(\w+) pin<", report) == ["Typed", "First"]


def test_figures_are_as_wide_as_a_column(browser, run, tmp_path):
    secondguess.figure("risk_coverage", run, out=tmp_path / "a.pdf")
    (box,) = re.findall(rb"/MediaBox \[0 0 ([\d.]+)", (tmp_path / "a.pdf").read_bytes())
    assert float(box) == pytest.approx(3.25 * 72, abs=1)
    picture = Image.open(secondguess.figure("sample", run, row=3).save(tmp_path / "a.png", width="page"))
    assert (picture.width, picture.info["dpi"][0]) == (pytest.approx(6.75 * 300, abs=2), pytest.approx(300, abs=1))
    assert len(picture.getcolors(10**6)) > 100
