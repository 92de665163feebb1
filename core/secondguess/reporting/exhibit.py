"""One thing to show: a chart, a text with its saliency maps, or a text with a chart below it."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import plotly.graph_objects as go

from secondguess.files.outputs import Origin
from secondguess.models.saliency_map import SaliencyMap
from secondguess.reporting import notebook, printer, shading
from secondguess.reporting.facts import Fact
from secondguess.reporting.pages import render
from secondguess.reporting.shading import Line
from secondguess.reporting.templating import FRAGMENTS

STORED_OF_LINE = ("method", "label", "unit", "is_signed", "detail")
EARLIER_UNITS = {
    "attention": ("share of the attention", False),
    "shap": ("probability", True),
    "integrated_gradients": ("log-odds", True),
    "occlusion": ("probability", True),
    "random": ("drawn by chance", False),
}
"""Earlier pins named only a map's method, which was one of these."""


@dataclass(frozen=True)
class Exhibit:
    """A chart, a text with its saliency maps, or both. `secondguess.figure` makes one, and `save` writes it.

    A pin stores the fields as JSON, so a later release must still read them.

    Attributes
    ----------
    title : str
        What it shows.
    chart : plotly Figure or None
        Its chart, which may be restyled before it is saved.

    Examples
    --------
    >>> type(secondguess.figure("risk_coverage", "reviews").chart).__name__
    'Figure'
    """

    title: str
    plot: dict[str, Any] | None = None
    plot_has_texts: bool = True
    """Whether any of the rows' words may be in the chart."""
    facts: list[Any] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    maps: list[dict[str, Any]] = field(default_factory=list)
    of_class: str | None = None
    truncated: bool = False
    origin: Origin = field(default_factory=Origin, compare=False)
    """Of the runs that it shows. A pin does not store it."""

    @classmethod
    def of_chart(cls, title: str, figure: go.Figure, *, has_texts: bool = False) -> "Exhibit":
        plot = json.loads(figure.to_json())
        plot["layout"].pop("template", None)  # Each place that shows it has its own.
        return cls(title, plot, has_texts)

    @classmethod
    def of_text(
        cls,
        title: str,
        facts: Sequence[Fact],
        lines: Sequence[Line],
        of_class: str,
        *,
        truncated: bool,
        texts: Sequence[str] = (),
    ) -> "Exhibit":
        """Only the lines that have a map are kept. `texts` are needed where there may be none."""
        maps = []
        for line in lines:
            if isinstance(found := line.found, SaliencyMap):
                texts, words = found.texts, {"spans": found.spans.tolist(), "scores": found.scores.tolist()}
                maps.append({name: getattr(line, name) for name in STORED_OF_LINE} | words)
        return cls(title, None, False, [list(fact) for fact in facts], list(texts), maps, of_class, truncated)

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> "Exhibit":
        maps = []
        for one in stored["maps"]:
            unit, is_signed = EARLIER_UNITS.get(one["method"], ("score", True))
            maps.append({"unit": unit, "is_signed": is_signed} | one)
        return replace(cls(**stored), maps=maps)

    def __repr__(self) -> str:
        return f"Exhibit({self.title!r})"

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        if self.chart and not self.texts:
            return {"application/vnd.plotly.v1+json": json.loads(self.chart.to_json())}
        return {"text/html": notebook.cell(self.text_html())}

    @cached_property
    def chart(self) -> go.Figure | None:
        return None if self.plot is None else go.Figure(self.plot, skip_invalid=True)

    def save(self, out: str | Path, *, width: str | float = "column", force: bool = False) -> Path:
        """As .pdf, or as .png at 300 dpi. `width` is `column` (3.25 inches), `page` (6.75) or a number of inches.

        Without `force`, it replaces only a figure that was saved so and has not changed.
        """
        output = printer.figure_output(out, self.origin, force=force)
        restyled = replace(self, plot=self.of_chart("", self.chart).plot) if self.chart else self
        return output.write(restyled.image(output.path.suffix.lower(), width))

    def stored(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name != "origin"}

    def without_texts(self) -> "Exhibit":
        return replace(self, plot=None if self.plot_has_texts else self.plot, texts=[], maps=[])

    def text_html(self, *, narrow: bool = False) -> str:
        """All but the chart."""
        parts = [FRAGMENTS.facts(self.facts)] if self.facts else []
        lines = [
            Line(one["method"], one["label"], self._saliency(one), one["unit"], one["is_signed"], one["detail"])
            for one in self.maps
        ]
        if lines:
            of_class = self.of_class if any(line.is_signed for line in lines) else None
            parts.append(shading.legend(of_class, truncated=self.truncated))
        if self.texts:
            parts.append(shading.aligned(self.texts, lines, narrow=narrow))
        return FRAGMENTS.exhibit(parts) if parts else ""

    def image(self, suffix: str, width: str | float) -> bytes:
        """As `.pdf` or `.png`."""
        inches = printer.inches_of(width)
        page = render("exhibit", title=self.title, exhibit=self, narrow=inches < printer.WIDTHS["page"])
        return printer.draw(page, suffix, inches)

    def _saliency(self, stored: dict[str, Any]) -> SaliencyMap:
        spans = np.array(stored["spans"], dtype=int).reshape(-1, 3)
        return SaliencyMap(tuple(self.texts), spans, np.array(stored["scores"], dtype=float))
