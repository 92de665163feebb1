"""The Calibration page's second half: the same questions on shifted texts."""

from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from secondguess import metrics
from secondguess.figures.shift import score_movement
from secondguess.figures.style import BLUE, ORANGE
from secondguess.metrics.calibration import Binning
from secondguess.phrasing import percent, shorten
from secondguess.runs import reports, shift_findings, shifts
from secondguess.runs.run import Run
from secondguess.shift.diff import word_diff
from secondguess_dashboard import cache, view_state
from secondguess_dashboard.glossary import HELP
from secondguess_dashboard.widgets import text
from secondguess_dashboard.widgets.panels import chart, panel
from secondguess_dashboard.widgets.reliability import reliability_panel
from secondguess_dashboard.widgets.row_table import pager

TEXTS_PER_PAGE = 4
TEXTS_PAGE = "texts_page"
METRICS = {"accuracy": "Accuracy", "ece": "ECE", "brier": "Brier", "nll": "NLL"}


def under_shift(run: Run, *, bins: int, binning: Binning) -> None:
    st.header("And when the texts shift?", anchor="shift")
    if not run.shifts:
        text.note(
            "This run has no shifted texts yet. This attacks a sample of its test rows with synonyms, typos and "
            "casing; add --shift FILE for texts of your own."
        )
        text.command(reports.command_on(run, "attack"))
        return
    summary = st.container(gap="xsmall")
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        key = _choose_set(run)
        variants = {shifts.VARIANTS[variant]: variant for variant in run.variants}
        default = len(variants) - 1 if run.is_tatu else 0
        options: dict[str, Any] = {"key": "probabilities", "bind": "query-params", "help": HELP["variants"]}
        variant = variants[st.selectbox("Probabilities", list(variants), index=default, width=210, **options)]
    results = run.shifts[key]
    with summary:
        text.lead(shift_findings.effect(results, variant))
        if sentences := shift_findings.making(results):
            text.note(" ".join(sentences))

    _diagrams(run, key, variant, bins, binning)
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
        _texts(run, key)


def _choose_set(run: Run) -> str:
    keys: dict[str, str] = {}
    for key, results in run.shifts.items():
        title = shorten(results["title"], 60)
        keys[f"{title} ({key})" if title in keys else title] = key
    chosen = st.selectbox(
        "Shifted texts",
        list(keys),
        key="shift",
        bind="query-params",
        on_change=view_state.clear_selection,
        help=HELP["shifted_sets"],
        width=300,
    )
    return keys[chosen]


def _diagrams(run: Run, key: str, variant: str, bins: int, binning: Binning) -> None:
    tables = {}
    for side in ("clean", "shifted"):
        claims = shifts.claims(run, key, variant, shifted=side == "shifted")
        tables[side] = metrics.reliability_table(claims["confidence"], claims["correct"], bins=bins, binning=binning)
    start = min(table["lower"].min() for table in tables.values())
    for column, (side, table), colour in zip(st.columns(2), tables.items(), (BLUE, ORANGE), strict=True):
        with column:
            title = f"{side.capitalize()}: {table['rows'].sum():,} rows"
            figures = run.shifts[key][side]["calibration"][variant]
            reliability_panel(title, table, figures, name=side, colour=colour, start=start)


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
                "punishes it by itself, so compare models on a shared set: add --with OTHER_RUN to the attack."
            )


def _texts(run: Run, key: str) -> None:
    rows = cache.shifted_rows(run, key)
    listed = shifts.most_telling(rows)
    page = view_state.page_of(TEXTS_PAGE, len(listed), TEXTS_PER_PAGE)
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
            on_turn=partial(view_state.turn_page, TEXTS_PAGE),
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
