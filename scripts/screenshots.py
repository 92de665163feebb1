"""Take the docs' pictures from the runs that `secondguess demo` makes: python -m scripts.screenshots"""

from playwright.sync_api import sync_playwright

import secondguess
from scripts import chromium

PICTURES = {
    "failures": ("failures", {"run": "demo-tatu"}, "stacked_forces"),
    "problems": ("problems", {"run": "demo"}, "problem_map"),
    "risk": ("risk", {"run": "demo"}, "risk_coverage"),
    "compare": ("compare", {"runs": ["demo-plain", "demo-tatu"]}, "reliabilities"),
}
"""Each page, its view, and the last chart that it draws."""

secondguess.show("demo-tatu")
with secondguess.serve(browser=False, wait=False) as dashboard, sync_playwright() as playwright:
    page = chromium.launch(playwright).new_page(viewport={"width": 1280, "height": 720}, device_scale_factor=1.5)
    for name, (path, view, chart) in PICTURES.items():
        page.goto(dashboard.link(path, **view))
        page.wait_for_selector(f".st-key-{chart}_chart .cartesianlayer", state="attached")
        page.wait_for_timeout(2000)
        page.screenshot(path=f"docs/{name}.png")
