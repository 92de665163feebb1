import re

import pytest
from PIL import Image
from playwright.sync_api import expect

import secondguess
from tests.dashboard.test_browser import settle

pytestmark = pytest.mark.browser


def pin(page, panel, caption):
    settle(page)
    page.locator(f".st-key-{panel}").get_by_role("button", name="Pin").first.click()
    page.get_by_role("dialog").get_by_label("Caption").fill(caption)
    page.get_by_role("button", name="Pin to the report").click()
    expect(page.get_by_role("dialog")).to_have_count(0)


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
    page.keyboard.press("ArrowRight")
    expect(page.locator(".sg-slide")).to_have_text("Its scores")
    settle(page)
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


def test_figures_are_as_wide_as_a_column(browser, run, tmp_path):
    secondguess.figure("risk_coverage", run, out=tmp_path / "a.pdf")
    (box,) = re.findall(rb"/MediaBox \[0 0 ([\d.]+)", (tmp_path / "a.pdf").read_bytes())
    assert float(box) == pytest.approx(3.25 * 72, abs=1)
    picture = Image.open(secondguess.figure("sample", run, row=3).save(tmp_path / "a.png", width="page"))
    assert (picture.width, picture.info["dpi"][0]) == (pytest.approx(6.75 * 300, abs=2), pytest.approx(300, abs=1))
    assert len(picture.getcolors(10**6)) > 100
