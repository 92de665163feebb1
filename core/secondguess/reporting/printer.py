"""A page as PDF or PNG at a paper's width. A Chromium draws it, so that it looks as it does on the page."""

from __future__ import annotations

import importlib.util
import io
import math
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from secondguess.errors import OptionError, UserError
from secondguess.files.outputs import Origin, Output
from secondguess.files.writing import require_file_name

if TYPE_CHECKING:
    from playwright.sync_api import Browser, Playwright

BROWSERS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
WIDTHS = {"column": 3.25, "page": 6.75}
"""In inches."""
PIXELS_PER_INCH = 140
"""It makes the charts' type about 7 points."""
CSS_INCH, DOTS_PER_INCH, MOST_INCHES = 96, 300, 40
SUFFIXES = (".pdf", ".png")


def figure_output(out: str | Path, origin: Origin, *, force: bool) -> Output:
    require_file_name(Path(out).expanduser(), SUFFIXES, "a .pdf or .png")
    return Output(out, "figure", origin, force=force)


def draw(html: str, suffix: str, inches: float) -> bytes:
    if importlib.util.find_spec("playwright") is None:
        raise UserError("PDF and PNG need Playwright. Install it with: pip install 'secondguess[images]'")
    with ThreadPoolExecutor(1) as pool:  # Playwright refuses a thread with an event loop, such as a notebook's.
        return pool.submit(_draw, html, suffix, inches).result()


def inches_of(width: str | float) -> float:
    with suppress(ValueError, TypeError):
        if 2 <= (inches := float(WIDTHS.get(str(width), width))) <= 20:
            return inches
    raise OptionError("width", f"must be column, page, or from 2 to 20 inches, not '{width}'.")


def find(playwright: Playwright) -> str | None:
    """The one on PATH, or else Playwright's own. Ubuntu's can be a stub that only asks for a snap."""
    for path in (*map(shutil.which, BROWSERS), playwright.chromium.executable_path):
        if path and Path(path).is_file() and subprocess.run([path, "--version"], capture_output=True).returncode == 0:
            return path
    return None


def launch(playwright: Playwright) -> Browser:
    """On macOS and Windows, Chrome and Edge are not on PATH, and Playwright knows where they are."""
    from playwright.sync_api import Error

    places = [(path, None)] if (path := find(playwright)) else [(None, "chrome"), (None, "msedge")]
    for executable, channel in places:
        with suppress(Error):
            flags = ["--disable-background-networking"]
            return playwright.chromium.launch(executable_path=executable, channel=channel, args=flags)
    raise UserError("PDF and PNG need Chrome, Edge or Chromium, and none starts. Run: playwright install chromium")


def _draw(html: str, suffix: str, inches: float) -> bytes:
    from PIL import Image
    from playwright.sync_api import sync_playwright

    width, scale = round(inches * PIXELS_PER_INCH), DOTS_PER_INCH / PIXELS_PER_INCH
    with sync_playwright() as playwright:
        page = launch(playwright).new_page(viewport={"width": width, "height": 50}, device_scale_factor=scale)
        page.set_content(html)
        height = math.ceil(page.evaluate("window.drawn.then(() => document.body.getBoundingClientRect().height)"))
        if height > MOST_INCHES * PIXELS_PER_INCH:
            raise UserError(f"At this width it would be over {MOST_INCHES} inches tall. Take a shorter text.")
        if suffix == ".pdf":
            size = {"width": f"{inches}in", "height": f"{(height + 2) / PIXELS_PER_INCH}in"}
            return page.pdf(**size, scale=CSS_INCH / PIXELS_PER_INCH, print_background=True)  # type: ignore[arg-type]
        picture = Image.open(io.BytesIO(page.screenshot(full_page=True)))
    picture.save(file := io.BytesIO(), "PNG", dpi=(DOTS_PER_INCH, DOTS_PER_INCH))
    return file.getvalue()
