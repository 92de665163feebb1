"""Gates: does the promise still hold on live traffic?"""

import shlex
from functools import partial

import pandas as pd
import streamlit as st

from secondguess.gates import batch_findings, history
from secondguess.gates.figures import decisions_over_time, risk_over_time
from secondguess.gates.history import Entry, history_table
from secondguess.phrasing import percent
from secondguess.serving import access
from secondguess.store.commands import workspace_flag
from secondguess.store.workspace import Workspace
from secondguess_dashboard import cache, navigation
from secondguess_dashboard.glossary import HELP
from secondguess_dashboard.page_views import GatesView
from secondguess_dashboard.widgets import controls, text
from secondguess_dashboard.widgets.actions import Action
from secondguess_dashboard.widgets.panels import chart, panel

MOST_DRAWN = 60


def by_gate(entries: list[Entry]) -> dict[str, list[Entry]]:
    """By a name that tells them apart, the latest used first."""
    lineages: dict[str, list[Entry]] = {}
    for entry in entries:
        lineages.setdefault(entry.gate.lineage, []).append(entry)
    named: dict[str, list[Entry]] = {}
    for own in lineages.values():
        name = own[-1].gate.name
        named[f"{name} (from batch {own[0].id})" if name in named else name] = own
    return dict(sorted(named.items(), key=lambda item: -item[1][-1].id))


def introduction() -> None:
    text.lead("No gate has scored a file here yet. Each batch that one scores appears on this page.")
    if Workspace().names():
        navigation.link("risk", "Certify a gate, and download it")
    with st.card("Then put new texts through it", height="content"):
        text.command(
            shlex.join(
                ["secondguess", "score", "gate", "new.csv", "--out=decisions.csv", workspace_flag(Workspace().root)]
            )
        )


def batch_card(view: GatesView, own: list[Entry]) -> None:
    titles = {f"{entry.name}, {entry.time[:16].replace('T', ' ')} UTC (no. {entry.id})": entry for entry in own[::-1]}
    entry, action = next((one for one in own if one.id == view.batch), own[-1]), Action("forget batch")
    with st.card("One batch", height="content"):
        with st.container(horizontal=True, vertical_alignment="center"):
            shown = next(title for title, one in titles.items() if one is entry)
            chosen = controls.showing("batch", shown, lambda title: view.change(batch=titles[title].id))
            st.selectbox(
                "Batch", list(titles), list(titles).index(shown), label_visibility="collapsed", width=440, **chosen
            )
            if not access.is_read_only():
                warning = "Its figures leave this page. Its file and its decisions stay."
                work = partial(history.forget, cache.database(), [entry.id])
                action.confirm("Forget", warning, "Forget it", work, icon=":material/delete:", type="tertiary")
        action.show_problem()
        found = entry.found
        if entry.kind == "labelled":
            text.findings(batch_findings.confirmation(found))
            return
        verdict = ("promise", "in doubt", "wrong") if found["in_doubt"] else ("promise", "not in doubt", "")
        text.facts([("rows", f"{found['rows']:,}"), ("automated", percent(found["coverage"], 0)), verdict])
        changes = found["changes"] or ["As a whole, the texts are like those that the gate was certified on."]
        text.findings(filter(None, [*changes, batch_findings.accuracy(found), batch_findings.reasons(found)]))
        if found["in_doubt"]:
            text.note("Only labels can settle it. Fill in the sample that was written next to the decisions, and run:")
            text.command(
                f"secondguess confirm GATE SAMPLE --out=NEW_GATE {shlex.quote(workspace_flag(Workspace().root))}"
            )


def charts(view: GatesView, table: pd.DataFrame) -> None:
    def choose(point: list[int]) -> None:
        view.change(batch=int(point[0]))

    left, right = st.columns(2)
    with left, panel("Errors among accepted rows", name="gate_risk", numbers=lambda: table, help=HELP["batch_risk"]):
        alt = "The error rate of the accepted rows in each batch, against the promise"
        chart(risk_over_time(table.tail(MOST_DRAWN)), name="gate_risk", alt=alt, has_texts=False, on_click=choose)
    if len(scored := table[table["kind"] == "scored"]):
        with right, panel("What became of the rows", name="gate_rows", numbers=lambda: scored, help=HELP["batch_rows"]):
            alt = "The share of each batch that is accepted, or deferred for each reason"
            chart(
                decisions_over_time(scored.tail(MOST_DRAWN)),
                name="gate_rows",
                alt=alt,
                has_texts=False,
                on_click=choose,
            )
    if len(table) > MOST_DRAWN:
        text.note(f"The latest {MOST_DRAWN} of {len(table):,} batches are drawn. The CSV has them all.")


def main() -> None:
    view, gates = GatesView.read(), by_gate(history.entries(cache.database()))
    if not gates:
        introduction()
        return
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        summary = st.container()
        name = controls.select(
            view, "gate", "Gate", list(gates), resets=["batch"], label_visibility="collapsed", width=220
        )
    with summary:
        text.lead(batch_findings.status(gates[name]))
    charts(view, history_table(gates[name]))
    batch_card(view, gates[name])


main()
