"""Take the README's picture from the run `demo-tatu`: python -m scripts.screenshot"""

from playwright.sync_api import sync_playwright

import secondguess
from scripts import chromium

secondguess.show("demo-tatu")
with secondguess.serve(browser=False, wait=False) as dashboard, sync_playwright() as playwright:
    page = chromium.launch(playwright).new_page(viewport={"width": 1280, "height": 720}, device_scale_factor=1.5)
    page.goto(f"{dashboard.url}/failures?run=demo-tatu")
    page.wait_for_selector(".st-key-stacked_forces_chart .barlayer .point", state="attached")
    page.wait_for_timeout(2000)
    page.screenshot(path="docs/failures.png")
