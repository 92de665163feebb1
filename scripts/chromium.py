"""Finding, getting and launching the Chromium that the browser tests and the screenshots use."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import Browser, Playwright, sync_playwright

NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")


def find(playwright: Playwright) -> str | None:
    """The one on PATH, or else Playwright's own. Ubuntu's can be a stub that only asks for a snap."""
    for path in (*map(shutil.which, NAMES), playwright.chromium.executable_path):
        if path and Path(path).is_file() and subprocess.run([path, "--version"], capture_output=True).returncode == 0:
            return path
    return None


def launch(playwright: Playwright) -> Browser:
    return playwright.chromium.launch(executable_path=find(playwright), args=["--disable-background-networking"])


def ensure() -> None:
    with sync_playwright() as playwright:
        if not find(playwright) and shutil.which("apt-get") and (os.geteuid() == 0 or shutil.which("sudo")):
            apt = ["sudo", "--non-interactive"] * (os.geteuid() != 0) + ["apt-get", "-qq"]
            subprocess.run([*apt, "update"])
            subprocess.run(
                [*apt, "install", "--yes", "--no-install-recommends", "chromium"],
                env=os.environ | {"DEBIAN_FRONTEND": "noninteractive"},
            )
        if not find(playwright):
            subprocess.run([sys.executable, "-m", "playwright", "install", "chromium"], check=True)


if __name__ == "__main__":
    ensure()
