"""What a person does in the dashboard."""

import re
from contextlib import contextmanager
from urllib.parse import parse_qs, urlsplit

from playwright.sync_api import expect

from secondguess_dashboard.widgets.row_table import ROW_HEIGHT

TABLE_HEADER_HEIGHT = 36


def settle(page):
    expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")
    page.wait_for_timeout(500)


def click_line(page, line):
    """The table is a canvas, so a line is found by its position."""
    table = page.get_by_test_id("stDataFrame").last
    expect(table.locator("canvas").first).to_be_visible()
    settle(page)
    table.click(position={"x": 150, "y": TABLE_HEADER_HEIGHT + ROW_HEIGHT * (line + 0.5)})


def chart(page, name):
    """It is drawn only once it is in sight."""
    box = page.locator(f".st-key-{name}_chart")
    box.evaluate("box => box.scrollIntoView({block: 'nearest'})")
    return box


def aim_at(page, mark, dx=0):
    """Plotly covers its marks with a layer that takes the clicks."""
    expect(mark).to_be_attached()
    settle(page)
    mark.scroll_into_view_if_needed()
    box = mark.bounding_box()
    x, y = box["x"] + box["width"] / 2 + dx, box["y"] + box["height"] / 2
    page.mouse.move(x, y, steps=3)
    page.wait_for_timeout(300)
    return x, y


def click_mark(page, mark):
    page.mouse.click(*aim_at(page, mark), delay=50)


def choose(page, label, option):
    # A toast may cover the box. Playwright would then scroll, which closes the list.
    expect(page.get_by_test_id("stToast")).to_have_count(0)
    settle(page)
    page.get_by_role("combobox", name=label).click()
    page.get_by_role("option", name=option, exact=True).click()
    settle(page)


def open_tab(page, title):
    settle(page)
    question = page.locator("h1").inner_text()
    page.get_by_test_id("stHeader").get_by_role("link", name=title, exact=True).first.click()
    expect(page.locator("h1").first).not_to_have_text(question)
    settle(page)


def query_of(page):
    return parse_qs(urlsplit(page.url).query)


def downloaded(page, button):
    with page.expect_download() as download:
        button.click()
    return download.value.path()


def pin(page, panel, caption):
    settle(page)
    page.locator(f".st-key-{panel}").get_by_role("button", name="Pin").first.click()
    page.get_by_role("dialog").get_by_label("Caption").fill(caption)
    page.get_by_role("button", name="Pin to the report").click()
    expect(page.get_by_role("dialog")).to_have_count(0)


class SlowConnection:
    """Holds back what the server sends, while the page goes on asking."""

    def __init__(self, page):
        self.page, self.held = page, None
        page.route_web_socket(re.compile("/stream"), self.connect)

    def connect(self, socket):
        self.socket = socket
        socket.connect_to_server().on_message(
            lambda message: socket.send(message) if self.held is None else self.held.append(message)
        )

    @contextmanager
    def stalled(self, seconds):
        self.held = []
        yield
        self.page.wait_for_timeout(1000 * seconds)
        held, self.held = self.held, None
        for message in held:
            self.socket.send(message)
