"""Calibration: does 90% mean 90%?"""

from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from secondguess import metrics
from secondguess.figures.style import BLUE, ORANGE
from secondguess.metrics.calibration import BINS, Binning
from secondguess.runs import browsing, findings, reports, shifts
from secondguess.runs.run import Run
from secondguess_dashboard import cache, navigation, view_state
from secondguess_dashboard.glossary import HELP
from secondguess_dashboard.widgets import text
from secondguess_dashboard.widgets.panels import panel
from secondguess_dashboard.widgets.reliability import reliability_panel
from secondguess_dashboard.widgets.row_table import PAGE_ROWS, pager, row_table
from secondguess_dashboard.widgets.shift import under_shift

BINNINGS: dict[str, Binning] = {"Equal width": "width", "Equal counts": "mass"}


def open_bin(variant: str, point: list[Any]) -> None:
    st.query_params["bin"] = f"{variant}-{int(point[0]) + 1}"
    st.query_params.pop("page", None)


def diagram(run: Run, variant: str, table: pd.DataFrame, selected: int | None, one_class: bool, start: float) -> None:
    title = shifts.VARIANTS[variant]
    if variant == "scaled":
        title = f"Scaled by a temperature of {run.evaluation['temperature']:.2f}"
    elif variant == "tatu":
        title = f"TATU, at its own temperature of {run.manifest['model']['temperature']:.2f}"
    reliability_panel(
        title,
        table,
        None if one_class else run.evaluation["calibration"][variant],
        name=variant,
        on_click=partial(open_bin, variant),
        colour=ORANGE if variant == "raw" else BLUE,
        selected=selected,
        one_class=one_class,
        start=start,
    )


@st.dialog("The rows of this bin", width="large", on_dismiss=view_state.clear_selection)
def bin_rows(run: Run, claims: pd.DataFrame, of_class: str | None) -> None:
    navigation.follow()
    text.lead(findings.calibration_bin(claims, of_class))
    # The claims that failed come first, surest at the top.
    claims = claims.sort_values(["correct", "confidence"], ascending=[True, False], kind="stable")
    listing = browsing.row_listing(run, claims.index).assign(confidence=claims["confidence"])
    page = view_state.page_of("page", len(listing), PAGE_ROWS)
    with panel("Click a row to open it", name="bin_rows", numbers=lambda: listing):
        row_table(
            listing.iloc[page * PAGE_ROWS : (page + 1) * PAGE_ROWS],
            key="bin_rows",
            selected=None,
            on_pick=lambda row_id: navigation.go("failures", show="All", row=str(row_id)),
            width=1000,
            confidence_title="Confidence" if of_class is None else "Probability",
        )
        pager(len(listing), page, key="bin_page", on_turn=partial(view_state.turn_page, "page"))


def main() -> None:
    run = cache.current_run()
    summary = st.container()
    shared: dict[str, Any] = {"bind": "query-params", "on_change": view_state.clear_selection}
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        name = st.selectbox(
            "Class",
            run.classes,
            index=None,
            placeholder="All, by the predicted one",
            key="class",
            width=280,
            **shared,
        )
        others = {shifts.VARIANTS[variant]: variant for variant in dict.fromkeys(["scaled", *run.variants[1:]])}
        default = len(others) - 1 if run.is_tatu else 0
        beside = st.selectbox(
            "Beside raw", list(others), index=default, key="variant", help=HELP["variants"], width=210, **shared
        )
        binning = BINNINGS[st.selectbox("Bins", list(BINNINGS), key="binning", width=170, **shared)]
        bins = st.number_input("Number of bins", 2, 50, BINS, key="bins", width=140, **shared)
        st.caption("Click a bin to list its test rows.", text_alignment="right")
    of_class = None if name is None else run.classes.index(name)

    variants, found = ("raw", others[beside]), {}
    for variant in filter(run.evaluation["calibration"].get, variants):
        claims = reports.calibration_rows(run, variant=variant, of_class=of_class, bins=bins, binning=binning)
        table = metrics.reliability_table(claims["confidence"], claims["correct"], bins=bins, binning=binning)
        found[variant] = claims, table
    start = min(table["lower"].min() for _, table in found.values())

    for column, variant in zip(st.columns(2), variants, strict=True):
        if variant not in found:
            with column:
                text.notice(["There are too few calibration rows to fit a temperature. Analyse a larger file."])
            continue
        claims, table = found[variant]
        selected = {f"{variant}-{number + 1}": number for number in table["bin"]}.get(st.query_params.get("bin", ""))
        with column:
            diagram(run, variant, table, selected, one_class=name is not None, start=start)
        if variant == "raw":
            with summary:
                text.lead(findings.calibration(run) if name is None else findings.class_calibration(claims, name))
        if selected is not None:
            bin_rows(run, claims[claims["bin"] == selected], name)
    under_shift(run, bins=bins, binning=binning)


main()
