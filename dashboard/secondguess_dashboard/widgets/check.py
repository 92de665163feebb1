"""One run checked against another: the verdict, its lines, and the rows behind a line."""

import pandas as pd
import streamlit as st

from secondguess.checks import findings
from secondguess.checks.lines import Line
from secondguess.checks.result import Check
from secondguess.comparison.side_by_side import Comparison
from secondguess.errors import UserError
from secondguess.phrasing import percent
from secondguess_dashboard import address, cache, navigation
from secondguess_dashboard.glossary import HELP
from secondguess_dashboard.page_views import CompareView
from secondguess_dashboard.widgets import controls, text
from secondguess_dashboard.widgets.panels import panel
from secondguess_dashboard.widgets.row_table import one_line, pager

PAGE_ROWS = 5
LISTS = ("fixed", "broken")
OF_A_PAIR = ("line", *LISTS)
TITLES = {
    "accuracy": ("Fixed", "Broken"),
    "automation": ("Now automated", "No longer automated"),
    "calibration_error": ("Confidence nearer the truth", "Confidence further from the truth"),
}


def chosen_check(compared: Comparison, view: CompareView) -> Check | UserError:
    """It draws the boxes that choose the two runs."""
    names, tasks, models = compared.lineup.index.tolist(), compared.lineup["task"], compared.lineup["model"]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        old = controls.select(view, "from_", "From the old run", names, resets=["to", *OF_A_PAIR], width=320)
        others = sorted(
            (name for name in names if name != old),
            key=lambda name: (tasks[name] != tasks[old], models[name] == models[old]),
        )
        new = controls.select(view, "to", "To the new run", others, resets=OF_A_PAIR, width=320)
        st.button("Swap", icon=":material/swap_horiz:", on_click=lambda: view.change(*OF_A_PAIR, from_=new, to=old))
        points = controls.number(
            view, "tolerance", "Tolerance, in points", 0.0, 50.0, step=0.5, width=170, help=HELP["tolerance"]
        )
    try:
        return cache.check(new, old, points / 100)
    except UserError as error:
        return error


def verdict_section(found: Check, view: CompareView) -> None:
    if found.warnings:
        text.notice(found.warnings, warning=True)
    lines, query = (
        findings.listed(found),
        {key: value for key, value in address.query().items() if key not in OF_A_PAIR},
    )
    chosen = next((line for line in found.lines if line.id == view.line), lines[0])
    card = panel("What changed", name="check", numbers=found.to_frame, help=HELP["check"])
    card.header_extras.download_button(
        "Markdown", found.to_markdown, "check.md", icon=":material/download:", type="tertiary", on_click="ignore"
    )
    with card:
        links = [navigation.address_of("compare", query | {"line": [line.id]}) + "#changes" for line in lines]
        marks = [f"{line.verdict}{' chosen' if line is chosen else ''}" for line in lines]
        text.linked_table(findings.HEADERS, zip(map(findings.cells, lines), links, marks, strict=True))
        text.note(f"{findings.caption(found)} {findings.pairing(found)}")
    _changed_rows(found, chosen, view)


def _changed_rows(found: Check, line: Line, view: CompareView) -> None:
    rows, titles = line.changed_rows(), TITLES[line.measure]
    sizes = (
        f"{(rows['change'] == change).sum():,} {title.lower()}" for change, title in zip(LISTS, titles, strict=True)
    )
    st.header("The rows behind a line", anchor="changes")
    text.lead(f"{findings.title(line)}: {', '.join(sizes)}.")
    for column, change, title in zip(st.columns(2), LISTS, titles, strict=True):
        listed = rows[rows["change"] == change]
        with column, panel(title, name=change, numbers=listed.copy, caption="The surest first."):
            _entries(found, view, listed, change)


def _entries(found: Check, view: CompareView, rows: pd.DataFrame, key: str) -> None:
    if rows.empty:
        text.note("There are none.")
        return
    old, new, page = found.old, found.new, address.page_index(getattr(view, key), len(rows), PAGE_ROWS)
    shown, entries = rows.iloc[page * PAGE_ROWS : (page + 1) * PAGE_ROWS], []
    for row, passage in zip(shown.itertuples(), one_line(shown, 240), strict=True):
        answers = (old, row.first_prediction, row.first_confidence), (new, row.second_prediction, row.second_confidence)
        facts: list[text.Fact] = [("true", row.label)]
        for run, said, sure in answers:
            tone = "right" if said.casefold() == row.label.casefold() else "wrong"
            facts.append((run.name, f"{said}, {percent(sure)}" if said else "not in the run", tone))
        if old.has("model") and new.has("model"):
            link = navigation.address_in(old, "saliency", row=row.Index, beside=new.name)
        else:
            link = navigation.address_in(old, "failures", row=row.Index, show="All")
        entries.append((passage, facts, old.row_title(row.Index) if row.Index in old.rows.index else "", link))
    text.entries(entries)
    pager(len(rows), page, key=f"{key}_page", on_turn=lambda to: view.change(**{key: to + 1}), rows=PAGE_ROWS)
