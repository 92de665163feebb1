"""A reliability diagram in its panel, above its figures."""

from collections.abc import Callable
from typing import Any

import pandas as pd
import streamlit as st

from secondguess.figures.reliability import reliability_diagram
from secondguess_dashboard.glossary import HELP
from secondguess_dashboard.widgets.panels import chart, panel

FIGURES = {"ece": "ECE", "ece_floor": "Noise floor", "brier": "Brier", "nll": "NLL"}


def reliability_panel(
    title: str,
    table: pd.DataFrame,
    figures: dict[str, float] | None,
    *,
    name: str,
    on_click: Callable[[list[Any]], None] | None = None,
    **style: Any,
) -> None:
    """`style` goes to `reliability_diagram`."""
    with panel(title, name=f"reliability_{name}", numbers=lambda: table):
        figure = reliability_diagram(table, **style)
        chart(
            figure, name=f"reliability_{name}", has_texts=False, alt=f"Reliability diagram, {name}", on_click=on_click
        )
        if figures:
            for column, (key, label) in zip(st.columns(len(FIGURES)), FIGURES.items(), strict=True):
                column.metric(label, f"{figures[key]:.3f}", help=HELP[key])
