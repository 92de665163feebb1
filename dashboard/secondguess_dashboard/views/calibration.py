"""Calibration: does 90% mean 90%?"""

from typing import Any

import pandas as pd
import streamlit as st

from secondguess import metrics
from secondguess.analysis import browsing, findings, reports
from secondguess.analysis.base_run import VARIANTS
from secondguess.metrics.calibration import Binning
from secondguess.reporting.style import BLUE, ORANGE
from secondguess.run import Run
from secondguess_dashboard import cache
from secondguess_dashboard.glossary import HELP
from secondguess_dashboard.page_views import CalibrationView
from secondguess_dashboard.widgets import controls, text
from secondguess_dashboard.widgets.reliability import BIN_KEYS, bin_rows, open_bin, reliability_panel
from secondguess_dashboard.widgets.shift import under_shift

BINNINGS: dict[str, Binning] = {"Equal width": "width", "Equal counts": "mass"}


def diagram(run: Run, view: CalibrationView, variant: str, table: pd.DataFrame, one_class: bool, start: float) -> None:
    title = VARIANTS[variant]
    if variant == "scaled":
        title = f"Scaled by a temperature of {run.evaluation['temperature']:.2f}"
    elif variant == "tatu":
        title = f"TATU, at its own temperature of {run.record.model.temperature:.2f}"
    reliability_panel(
        view,
        title,
        table,
        None if one_class else run.evaluation["calibration"][variant],
        name=variant,
        colour=ORANGE if variant == "raw" else BLUE,
        one_class=one_class,
        start=start,
    )


def main() -> None:
    run, view = cache.current_run(), CalibrationView.read()
    summary, shared = st.container(), dict[str, Any](resets=BIN_KEYS)
    title, hint = ("Label", "All, by the whole set") if run.task.multi_label else ("Class", "All, by the predicted one")
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        name = controls.select_any(view, "class_", title, run.task.label_classes, placeholder=hint, width=240, **shared)
        others = {VARIANTS[variant]: variant for variant in dict.fromkeys(["scaled", *run.variants[1:]])}
        second_variant = controls.select(
            view, "variant", "Beside raw", list(others), start=-run.is_tatu, help=HELP["variants"], width=190, **shared
        )
        binning = BINNINGS[controls.select(view, "binning", "Bins", list(BINNINGS), width=140, **shared)]
        bins = controls.number(view, "bins", "Number of bins", 2, 50, width=130, **shared)
        st.caption("Click a bin to list its test rows.", text_alignment="right")
    of_class = None if name is None else run.classes.index(name)

    variants, found = ("raw", others[second_variant]), {}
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
        with column:
            diagram(run, view, variant, table, one_class=name is not None, start=start)
        if variant == "raw":
            with summary:
                text.lead(findings.calibration(run) if name is None else findings.class_calibration(claims, name))
        if (selected := open_bin(view, variant, table)) is not None:
            inside = claims[claims["bin"] == selected]
            bin_rows(inside, browsing.row_listing(run, inside.index), name)
    under_shift(run, view, bins=bins, binning=binning)


main()
