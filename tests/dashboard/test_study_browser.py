"""Rating in Chromium, against `study serve` in a process of its own. The raters are scripts."""

import pytest
from playwright.sync_api import expect

import secondguess
from tests.dashboard.browsing import settle
from tests.samples import free_port

pytestmark = pytest.mark.browser


def at(tab, heading):
    expect(tab.locator("h1")).to_have_text(heading)
    tab.wait_for_selector("body.ready")


def begin(tab, server, name, study="blind"):
    (invitation,) = secondguess.study.invite(study, name, base_url=server.url)
    tab.goto(invitation.link)
    at(tab, "Rating what a model highlights")
    tab.get_by_role("button", name="I agree").click()
    at(tab, "Practice 1 of 2")
    return invitation.link


def stored(rater, study="blind"):
    return (
        secondguess.study.show(study)
        .answers.query("rater == @rater")[["position", "rating"]]
        .fillna(0)
        .to_numpy()
        .tolist()
    )


def test_two_raters_at_once_on_a_laptop_and_a_tablet(page, browser, server):
    secondguess.study.exclude("sides", range(3, 13))
    tablet = browser.new_page(viewport={"width": 768, "height": 1024}, has_touch=True, is_mobile=True)
    for tab, name in ((page, "keys"), (tablet, "taps")):
        begin(tab, server, name, "sides")
    for number, heading in enumerate(["Practice 1 of 2", "Practice 2 of 2", *(f"Item {n} of 6" for n in range(1, 7))]):
        at(page, heading)
        at(tablet, heading)
        assert tablet.evaluate("document.documentElement.scrollWidth") == 768
        page.keyboard.press(str(number % 5 + 1))
        tablet.locator(".scale button").nth(4 - number % 5).tap()
    for tab in (page, tablet):
        at(tab, "Thank you")
    tablet.close()
    assert stored("keys", "sides") == [[number + 1, number % 5 + 1] for number in range(8)]
    assert stored("taps", "sides") == [[number + 1, 5 - number % 5] for number in range(8)]
    assert secondguess.study.show("sides").answers["seconds"].between(0.4, 60).all()


def test_a_double_click_a_held_key_a_reload_and_two_tabs_lose_and_double_nothing(page, browser, server):
    link = begin(page, server, "A")
    page.locator(".scale button").nth(3).dblclick(delay=60)
    at(page, "Practice 2 of 2")
    page.keyboard.down("2")
    at(page, "Item 1 of 36")
    page.keyboard.down("2")
    page.keyboard.up("2")
    text = page.locator(".passage").inner_html()
    page.reload()
    at(page, "Item 1 of 36")
    assert (page.locator(".passage").inner_html(), stored("A")) == (text, [[1, 4], [2, 2]])

    second = browser.new_page()
    second.goto(link)
    at(second, "Item 1 of 36")
    page.get_by_label("Comment").press_sequentially("3 of 5")
    page.get_by_role("button", name="Very helpful").click()
    at(page, "Item 2 of 36")
    second.keyboard.press("4")
    at(second, "Item 2 of 36")
    second.get_by_role("button", name="Skip").click()
    at(second, "Item 3 of 36")
    second.close()
    page.keyboard.press("1")
    at(page, "Item 3 of 36")

    for heading in ("Item 2 of 36", "Item 1 of 36"):
        page.get_by_role("link", name="Back").click()
        at(page, heading)
    expect(page.locator("[aria-current]")).to_contain_text("Very helpful")
    expect(page.get_by_label("Comment")).to_have_value("3 of 5")
    page.keyboard.press("5")
    at(page, "Item 3 of 36")
    assert stored("A") == [[1, 4], [2, 2], [3, 4], [3, 5], [4, 0], [4, 1]]


def test_a_comment_stays_until_it_is_sent_and_back_leads_to_the_item_before(page, server):
    begin(page, server, "A")
    page.keyboard.press("3")
    at(page, "Practice 2 of 2")
    page.get_by_label("Comment").fill("not yet sent")
    page.get_by_role("link", name="Instructions").click()
    for move in (page.go_back, page.reload):
        move()
        at(page, "Practice 2 of 2")
        expect(page.get_by_label("Comment")).to_have_value("not yet sent")
    page.go_back()
    at(page, "Practice 1 of 2")
    expect(page.get_by_label("Comment")).to_have_value("")
    assert stored("A") == [[1, 3]]


def test_a_killed_server_and_a_lost_reply_lose_and_double_nothing(page, server):
    link = begin(page, server, "A")
    page.keyboard.press("5")
    at(page, "Practice 2 of 2")
    server.kill()
    page.get_by_label("Comment").fill("kept")
    page.get_by_role("button", name="Slightly").click()
    expect(page.get_by_role("alert")).to_contain_text("could not be confirmed")
    assert (page.locator("h1").inner_text(), stored("A")) == ("Practice 2 of 2", [[1, 5]])

    server.start()
    page.route(link, lambda route: (route.fetch(), route.abort()), times=1)
    with page.expect_event("requestfailed"):
        page.get_by_role("button", name="Slightly").click()
    expect(page.locator("form")).to_have_attribute("aria-busy", "false")
    page.keyboard.press("2")
    at(page, "Item 1 of 36")
    assert stored("A") == [[1, 5], [2, 2]]
    assert secondguess.study.show("blind").answers["comment"].tolist() == ["", "kept"]


def test_a_failed_write_and_a_wrong_or_revoked_link(page, server, study):
    link = begin(page, server, "A")
    with study.database.writing() as connection:
        connection.execute(
            "CREATE TRIGGER refuse BEFORE INSERT ON answers BEGIN SELECT RAISE(FAIL, 'disk is full'); END"
        )
    page.keyboard.press("3")
    expect(page.get_by_role("alert")).to_contain_text("was not saved")
    secondguess.study.revoke(study, "A")
    page.keyboard.press("3")
    expect(page.get_by_role("alert")).to_contain_text("This link does not work")
    assert (page.locator("h1").inner_text(), stored("A")) == ("Practice 1 of 2", [])
    for address in (link, f"{server.url}/r/{'0' * 48}", f"{server.url}/failures"):
        assert page.goto(address).status == 404
        assert not any(word in page.content() for word in ("passage", "consent", "Practice"))


def test_a_lead_makes_a_study_without_code_and_sees_the_first_answers(page, browser, server, url):
    page.goto(f"{url}/risk?run=reviews")
    settle(page)
    page.get_by_role("link", name="Studies").first.click()
    page.get_by_role("button", name="New study").click()
    page.get_by_label("Name", exact=True).fill("mine")
    page.get_by_label("Texts", exact=True).fill("4")
    page.keyboard.press("Enter")
    expect(page.get_by_text("12 items for each rater")).to_be_visible()
    page.get_by_role("button", name="Create and preview").click()
    expect(page.frame_locator("iframe").locator(".passage")).to_have_text(
        secondguess.study.show("blind").texts["text"][1]
    )
    page.get_by_role("button", name="Exclude this text").click()
    expect(page.locator(".sg-lead")).to_contain_text("3 texts")
    page.get_by_role("radio", name="Raters").click()
    page.get_by_label("Base URL").fill(server.url)
    page.get_by_role("button", name="Make links").click()
    link = page.locator(".st-key-links_panel code").inner_text().split()[1]
    page.get_by_role("radio", name="Results").click()

    rater = browser.new_page()
    rater.goto(link)
    for heading, button in (
        ("Rating what a model highlights", "I agree"),
        ("Practice 1 of 2", "Skip"),
        ("Practice 2 of 2", "Skip"),
        ("Item 1 of 9", "Very"),
    ):
        at(rater, heading)
        rater.get_by_role("button", name=button).click()
    expect(page.locator(".sg-findings")).to_contain_text("there is 1 rating")
    rater.close()
    page.get_by_role("link", name="Risk and coverage").first.click()
    expect(page).to_have_url(f"{url}/risk?run=reviews")


def test_the_lead_previews_as_a_rater(page, study):
    with secondguess.study.preview(study, port=free_port(), browser=False, wait=False) as preview:
        page.goto(preview.link)
        at(page, "Rating what a model highlights")
        page.get_by_role("button", name="I agree").click()
        expect(page.locator(".preview")).to_contain_text("Preview of text 13")
    assert not secondguess.study.show(study).is_locked
