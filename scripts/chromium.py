"""Getting the Chromium that the browser tests and the screenshots use."""

import os
import shutil
import subprocess
import sys

from playwright.sync_api import sync_playwright

from secondguess.presenting.printer import find, launch

__all__ = ["ensure", "find", "launch"]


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
