"""Whole HTML pages that need nothing from anywhere else."""

from pathlib import Path
from typing import Any

from plotly.offline import get_plotlyjs

from secondguess.reporting.templating import templates_of

STATIC = Path(__file__).with_name("static")

_templates = templates_of("secondguess.reporting")


def render(template: str, **values: Any) -> str:
    sheets = "".join((STATIC / name).read_text(encoding="utf-8") for name in ("text.css", "report.css"))
    scripts = get_plotlyjs(), (STATIC / "charts.js").read_text(encoding="utf-8")
    return _templates.get_template(f"{template}.html").render(sheets=sheets, scripts=scripts, **values)
