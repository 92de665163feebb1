"""Whole HTML pages that need nothing from anywhere else."""

import base64
import gzip
from functools import cache
from typing import Any

from plotly.offline import get_plotlyjs

from secondguess.reporting.templating import static, templates_of

_templates = templates_of("secondguess.reporting")


def render(template: str, *, has_charts: bool = True, **values: Any) -> str:
    charts = {"library": _packed_plotly(), "script": static("charts.js")} if has_charts else None
    sheets = static("text.css") + static("report.css")
    return _templates.get_template(f"{template}.html").render(sheets=sheets, charts=charts, **values)


@cache
def _packed_plotly() -> str:
    """Unpacked, it would be nine tenths of a report."""
    return base64.b64encode(gzip.compress(get_plotlyjs().encode(), 6, mtime=0)).decode()
