"""A reliability diagram in its panel, above its figures, and the rows of a bin that is clicked."""

from typing import Any

import pandas as pd
import streamlit as st

from secondguess.analysis import findings
from secondguess.reporting.charts.reliability import reliability_diagram
from secondguess_dashboard import address, navigation
from secondguess_dashboard.glossary import HELP
from secondguess_dashboard.page_views import CalibrationView
from secondguess_dashboard.widgets import text
from secondguess_dashboard.widgets.panels import chart, panel
from secondguess_dashboard.widgets.row_table import PAGE_ROWS, pager, row_table

FIGURES = {"ece": "ECE", "ece_floor": "Noise floor", "brier": "Brier", "nll": "NLL"}
BIN_KEYS = ("bin", "page")


def reliability_panel(
    view: CalibrationView,
    title: str,
    table: pd.DataFrame,
    figures: dict[str, float] | None,
    *,
    name: str,
    **style: Any,
) -> None:
    """`style` goes to `reliability_diagram`."""

    def on_click(point: list[Any]) -> None:
        view.change(*BIN_KEYS, bin=f"{name}-{int(point[0]) + 1}")

    with panel(title, name=f"reliability_{name}", numbers=lambda: table):
        figure = reliability_diagram(table, selected=open_bin(view, name, table), **style)
        chart(
            figure, name=f"reliability_{name}", has_texts=False, alt=f"Reliability diagram, {name}", on_click=on_click
        )
        if figures:
            for column, (key, label) in zip(st.columns(len(FIGURES)), FIGURES.items(), strict=True):
                column.metric(label, f"{figures[key]:.3f}", help=HELP[key])


def open_bin(view: CalibrationView, name: str, table: pd.DataFrame) -> int | None:
    """The bin of this diagram that the address names."""
    return {f"{name}-{number + 1}": number for number in table["bin"]}.get(view.bin or "")


@st.dialog("The rows of this bin", width="large", on_dismiss=lambda: CalibrationView().change(*BIN_KEYS))
def bin_rows(claims: pd.DataFrame, rows: pd.DataFrame, of_class: str | None, *, are_ids: bool = True) -> None:
    """`rows` has a line for each of the `claims`. If the index holds ids of the run, a click opens that row."""
    navigation.follow()
    view = CalibrationView.read()
    text.lead(findings.calibration_bin(claims, of_class))
    # The claims that failed come first, surest at the top.
    claims = claims.sort_values(["correct", "confidence"], ascending=[True, False], kind="stable")
    listing = rows.loc[claims.index].assign(confidence=claims["confidence"])
    page = address.page_index(view.page, len(listing), PAGE_ROWS)

    def on_pick(row_id: int) -> None:
        if are_ids:
            navigation.go("failures", show="All", row=row_id)

    with panel("Click a row to open it" if are_ids else "Errors first", name="bin_rows", numbers=lambda: listing):
        row_table(
            listing.iloc[page * PAGE_ROWS : (page + 1) * PAGE_ROWS],
            key="bin_rows",
            selected=None,
            on_pick=on_pick,
            width=640,
            confidence_title="Confidence" if of_class is None else "Probability",
        )
        pager(len(listing), page, key="bin_page", on_turn=lambda to: view.change(page=to + 1))
