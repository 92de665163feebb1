"""Take the docs' pictures: python -m scripts.screenshots NAME...

`compare` needs the workspace of `benchmarks.checks`, and the others that of `secondguess demo`.
"""

import sys

from playwright.sync_api import sync_playwright

import secondguess
from scripts import chromium

PICTURES = {
    "failures": ("failures", {"run": "demo-tatu"}, "stacked_forces"),
    "problems": ("problems", {"run": "demo"}, "problem_map"),
    "risk": ("risk", {"run": "demo"}, "risk_coverage"),
    "compare": ("compare", {"runs": ["intents-0", "intents-5"]}, "reliabilities"),
}
"""Each page, its view, and the last chart."""

with secondguess.serve(browser=False, wait=False) as dashboard, sync_playwright() as playwright:
    page = chromium.launch(playwright).new_page(viewport={"width": 1280, "height": 720}, device_scale_factor=1.5)
    for name in sys.argv[1:]:
        path, view, chart = PICTURES[name]
        page.goto(dashboard.link(path, **view))
        page.wait_for_selector(f".st-key-{chart}_chart .stPlotlyChart", state="attached")
        page.wait_for_timeout(2000)
        page.screenshot(path=f"docs/{name}.png")
