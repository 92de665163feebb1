"""The Calibration page's second half: the same questions on shifted texts."""

from typing import Any

import pandas as pd
import streamlit as st

from secondguess import metrics
from secondguess.analysis import browsing
from secondguess.analysis.base_run import VARIANTS
from secondguess.metrics.calibration import Binning, assign_bins
from secondguess.phrasing import percent, shorten
from secondguess.reporting.style import BLUE, ORANGE
from secondguess.run import Run
from secondguess.shift import findings as shift_findings
from secondguess.shift import results as shifts
from secondguess.shift.diff import word_diff
from secondguess.shift.figures import score_movement
from secondguess_dashboard import address, cache
from secondguess_dashboard.glossary import HELP
from secondguess_dashboard.page_views import CalibrationView
from secondguess_dashboard.widgets import adding, controls, text
from secondguess_dashboard.widgets.panels import chart, panel
from secondguess_dashboard.widgets.reliability import BIN_KEYS, bin_rows, open_bin, reliability_panel
from secondguess_dashboard.widgets.row_table import pager

TEXTS_PER_PAGE = 4
METRICS = {"accuracy": "Accuracy", "ece": "ECE", "brier": "Brier", "nll": "NLL"}


def under_shift(run: Run, view: CalibrationView, *, bins: int, binning: Binning) -> None:
    st.header("And when the texts shift?", anchor="shift")
    if not run.shifts:
        text.note(
            "This run has no shifted texts. An attack changes a sample of its test rows by synonyms, typos and casing."
        )
        if run.has("model"):
            adding.offer(run, "Attack the model", run.command("attack"))
        return
    summary = st.container(gap="xsmall")
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        key = _choose_set(run, view)
        variants = {VARIANTS[variant]: variant for variant in run.variants}
        options: dict[str, Any] = {"start": -run.is_tatu, "resets": BIN_KEYS, "help": HELP["variants"], "width": 210}
        variant = variants[controls.select(view, "probabilities", "Probabilities", list(variants), **options)]
    results = run.shifts[key]
    with summary:
        text.lead(shift_findings.effect(results, variant))
        if sentences := shift_findings.making(results):
            text.note(" ".join(sentences))

    _diagrams(run, view, key, variant, bins, binning)
    _comparison(run, results)
    left, right = st.columns([5, 6])
    with left:
        table = shifts.movement_table(run, key)
        with panel("How the uncertainty moves", name="movement", numbers=lambda: table, help=HELP["movement"]):
            text.note(shift_findings.movement(run, key))
            chart(
                score_movement(table),
                name="movement",
                has_texts=False,
                alt="Each estimator's shifted scores among its clean ones",
            )
    with right:
        _texts(run, view, key)


def _choose_set(run: Run, view: CalibrationView) -> str:
    keys: dict[str, str] = {}
    for key, results in run.shifts.items():
        title = shorten(results["title"], 60)
        keys[f"{title} ({key})" if title in keys else title] = key
    resets = [*BIN_KEYS, "texts_page"]
    return keys[
        controls.select(view, "shift", "Shifted texts", list(keys), resets=resets, help=HELP["shifted_sets"], width=300)
    ]


def _diagrams(run: Run, view: CalibrationView, key: str, variant: str, bins: int, binning: Binning) -> None:
    claims = {side: shifts.claims(run, key, variant, shifted=side == "shifted") for side in ("clean", "shifted")}
    tables = {
        side: metrics.reliability_table(found["confidence"], found["correct"], bins=bins, binning=binning)
        for side, found in claims.items()
    }
    start = min(table["lower"].min() for table in tables.values())
    for column, (side, table), colour in zip(st.columns(2), tables.items(), (BLUE, ORANGE), strict=True):
        with column:
            title = f"{side.capitalize()}: {table['rows'].sum():,} rows"
            figures = run.shifts[key][side]["calibration"][variant]
            reliability_panel(view, title, table, figures, name=side, colour=colour, start=start)
        if (selected := open_bin(view, side, table)) is not None:
            inside = claims[side][assign_bins(claims[side]["confidence"], bins=bins, binning=binning)[0] == selected]
            rows = browsing.row_listing(run, inside.index) if side == "clean" else cache.shifted_rows(run, key)
            bin_rows(inside, rows, None, are_ids=side == "clean")


def _comparison(run: Run, results: dict[str, Any]) -> None:
    measured = [(run, results), *shifts.same_set(cache.other_runs(run), results["texts"])]
    table = shifts.variant_table(measured)
    columns: dict[str, Any] = {"run": st.column_config.TextColumn("Run")} if len(measured) > 1 else {}
    columns["name"] = st.column_config.TextColumn("Probabilities", help=HELP["variants"])
    for metric, title in METRICS.items():
        for side in ("clean", "shifted"):
            form = "%.1f%%" if metric == "accuracy" else "%.3f"
            columns[f"{metric}_{side}"] = st.column_config.NumberColumn(
                f"{title}, {side}", format=form, help=HELP[metric]
            )
    caption = "With every run that met these very texts." if len(measured) > 1 else None
    with panel("Each kind of probabilities", name="variants", numbers=lambda: table, caption=caption):
        st.dataframe(
            table.assign(**(100 * table[["accuracy_clean", "accuracy_shifted"]])),
            column_order=list(columns),
            column_config=columns,
            hide_index=True,
            height="content",
            alt="Accuracy and calibration, clean and shifted",
        )
        if "attack" in results:
            text.note(
                "An attack stops at the flip, which leaves this model's confidences near a tie. That flatters or "
                "punishes it by itself, so compare models on a shared set, which Compare can make."
            )


def _texts(run: Run, view: CalibrationView, key: str) -> None:
    rows = cache.shifted_rows(run, key)
    listed = shifts.most_telling(rows)
    page = address.page_index(view.texts_page, len(listed), TEXTS_PER_PAGE)
    title = "What changed, new errors first" if "original" in rows else "The shifted texts, errors first"
    with panel(title, name="shifted_texts", numbers=lambda: rows):
        if listed.empty:
            text.note("No text was changed.")
            return
        for _, row in listed.iloc[page * TEXTS_PER_PAGE : (page + 1) * TEXTS_PER_PAGE].iterrows():
            with st.container(gap="xsmall"):
                text.diff(word_diff(row.get("original", row["text"]), row["text"]), pair=row["text_pair"])
                text.facts(_facts(row))
        pager(
            len(listed),
            page,
            key="texts_pager",
            on_turn=lambda to: view.change(texts_page=to + 1),
            rows=TEXTS_PER_PAGE,
        )


def _facts(row: pd.Series) -> list[text.Fact]:
    facts: list[text.Fact] = [("true", row["label"])]
    for name, prefix in (("before", "original_"), ("after" if "original" in row else "predicted", "")):
        if (predicted := row.get(f"{prefix}prediction")) is not None:
            value = f"{shorten(predicted, 40)} {percent(row[f'{prefix}confidence'], 0)}"
            facts.append((name, value, "right" if predicted == row["label"] else "wrong"))
    if pd.notna(row.get("contradicts")) and row["contradicts"]:
        facts.append(("NLI check", "contradicts the original"))
    return facts
