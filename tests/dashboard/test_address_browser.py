"""The address is the view."""

import re
import shutil

import pytest
from playwright.sync_api import expect

import secondguess
from tests.dashboard.browsing import chart, choose, click_line, click_mark, open_tab, query_of, settle
from tests.samples import free_port

pytestmark = pytest.mark.browser


def test_a_link_opens_its_own_rows_whatever_was_chosen_before(page, run, url):
    test = run.to_frame().query("split == 'test'")
    page.goto(url)
    for cell, label, kind in ((0, "negative", "correct"), (3, "neutral", "errors")):
        click_mark(page, chart(page, "confusion").locator(".textpoint").nth(cell))
        rows = test[(test["label"] == label) & (test["prediction"] == "negative")]
        expect(page.locator(".sg-lead")).to_contain_text(f"{len(rows)} of the")
        expect(page.locator(".sg-lead")).to_contain_text(kind)
        page.get_by_label("Text contains").fill("kettle")
        page.keyboard.press("Enter")
        expect(page.locator(".sg-lead")).to_contain_text(f"{rows['text'].str.contains('kettle').sum()} of the")
        for _ in ("the search", "the cell"):
            settle(page)
            page.go_back()
        expect(page).to_have_url(f"{url}/?run=reviews")


def test_back_forward_and_a_reload_give_each_step_again(page, run, url):
    errors = run.to_frame().query("label != prediction").sort_values("u_sr", kind="stable")
    third, other = errors.query("label == 'neutral'").iloc[2], errors.query("label == 'positive'").iloc[0]

    def shows(row):
        expect(page.locator(".sg-passage").first).to_have_text(row["text"])
        settle(page)
        expect(page.get_by_role("combobox", name="True class")).to_have_value(row["label"])

    page.goto(f"{url}/failures")
    choose(page, "True class", "neutral")
    click_line(page, 2)
    shows(third)
    choose(page, "True class", "positive")
    for move, row in ((page.go_back, third), (page.go_forward, other), (page.go_back, third), (page.reload, third)):
        move()
        shows(row)

    click_mark(page, chart(page, "force").locator(".barlayer .trace").last.locator(".point").first)
    page.get_by_role("link", name=re.compile(r"Its \d+ errors")).click()
    expect(page.get_by_role("combobox", name="True class")).to_have_value("")
    settle(page)
    page.go_back()
    expect(page.locator(".st-key-class_mix_panel")).to_be_visible()
    assert query_of(page)["run"] == ["reviews"]
    settle(page)
    page.go_back()
    shows(third)

    open_tab(page, "Review")
    expect(page.get_by_role("button", name="Skip")).to_be_visible()
    settle(page)
    page.go_back()
    shows(third)


def test_a_colleague_gets_the_same_view_after_the_password_and_after_a_restart(page, browser, run):
    for name in ("copy", "newest"):
        shutil.copytree(run.folder, run.folder.with_name(name))
    options = {"browser": False, "wait": False, "password": "a long secret", "port": free_port()}
    colleague = browser.new_page()

    def enter(tab):
        tab.get_by_label("password").fill("a long secret")
        tab.keyboard.press("Enter")

    with secondguess.serve(**options) as dashboard:
        page.goto(dashboard.link("risk", run="copy"))
        enter(page)
        open_tab(page, "Compare")
        expect(page.locator(".sg-lead").first).to_contain_text("newest is nowhere clearly worse than copy")
        settle(page)
        address, headline = page.url, page.locator(".sg-lead").first.inner_text()
        assert query_of(page)["runs"] == ["copy", "newest", "reviews"]
        colleague.goto(address)
        enter(colleague)
        expect(colleague.locator(".sg-lead").first).to_have_text(headline, use_inner_text=True)
        assert colleague.url == address
        colleague.close()
    with secondguess.serve(**options):
        enter(page)
        expect(page.locator(".sg-lead").first).to_have_text(headline, use_inner_text=True)
        assert page.url == address
