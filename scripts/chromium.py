"""Getting the Chromium that the browser tests and the screenshots use."""

import subprocess
import sys

from playwright.sync_api import sync_playwright

from scripts import debian
from secondguess.reporting.printer import find, launch

__all__ = ["ensure", "find", "launch"]


def ensure() -> None:
    with sync_playwright() as playwright:
        if not find(playwright):
            debian.install("chromium")
        if not find(playwright):
            subprocess.run([sys.executable, "-m", "playwright", "install", "chromium"], check=True)


if __name__ == "__main__":
    ensure()
