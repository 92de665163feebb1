"""Atoms: which patterns in the embeddings go with errors?"""

from typing import Any

import pandas as pd
import streamlit as st

from secondguess.analysis import atoms, browsing, findings
from secondguess.diagnosis.results import problems_of_atoms
from secondguess.phrasing import count, listing, percent, signed
from secondguess.reporting.charts.atoms import class_mix
from secondguess.run import Run
from secondguess_dashboard import cache, navigation
from secondguess_dashboard.glossary import HELP
from secondguess_dashboard.page_views import AtomsView
from secondguess_dashboard.widgets import text
from secondguess_dashboard.widgets.embedding_map import embedding_map
from secondguess_dashboard.widgets.panels import chart, panel
from secondguess_dashboard.widgets.row_table import pager, picking, row_cards

PAGE_ATOMS = 8
EXAMPLES = 4
CONFIRMED = {True: "yes", False: "no"}


def error_rate(line: Any) -> str:
    return "–" if pd.isna(line.error_rate) else f"{line.error_rate:.0%} ({100 * line.low:.0f}–{100 * line.high:.0f})"


def ranking(run: Run, view: AtomsView, table: pd.DataFrame, atom: int) -> None:
    def select(chosen: int) -> None:
        view.change(atom=int(chosen))

    page = table.index.get_loc(atom) // PAGE_ATOMS
    shown, columns = table.iloc[page * PAGE_ATOMS : (page + 1) * PAGE_ATOMS], st.column_config
    lines = [
        (
            line.Index,
            ", ".join(line.words[:5]) or "–",
            f"{line.excess_errors:+z.0f}",
            error_rate(line),
            CONFIRMED[line.confirmed],
            ", ".join(problems_of_atoms(run)[line.Index]),
        )
        for line in shown.itertuples()
    ]
    with panel(
        "Atoms, by the errors that they account for",
        name="atoms",
        numbers=lambda: table.assign(words=table["words"].map(" ".join)).reset_index(),
        help=HELP["atom"],
    ):
        st.dataframe(
            pd.DataFrame(lines, columns=["atom", "words", "excess", "rate", "confirmed", "problems"]),
            **picking(shown.index.tolist(), key="atoms", selected=atom, on_pick=select),
            alt="Atoms",
            column_config={
                "atom": columns.NumberColumn("Atom", width=48),
                "words": columns.TextColumn("Distinctive words", width=170, help=HELP["atom_words"]),
                "excess": columns.TextColumn("Extra errors", width=84, help=HELP["excess"], alignment="right"),
                "rate": columns.TextColumn("Error rate", width=96, help=HELP["atom_rate"], alignment="right"),
                "confirmed": columns.TextColumn("Confirmed", width=78, help=HELP["confirmed"]),
                "problems": columns.TextColumn("Problems", width=70, help=HELP["atom_problems"]),
            },
        )
        pager(
            len(table), page, key="atoms_page", on_turn=lambda to: select(table.index[to * PAGE_ATOMS]), rows=PAGE_ATOMS
        )


def detail(run: Run, atom: int) -> None:
    line, mix = run.atoms.loc[atom], atoms.class_mix(run, atom)
    card = panel(f"Atom {atom}", name="class_mix", numbers=lambda: mix, help=HELP["pmi"])
    with card:
        text.lead(", ".join(line["words"]) or "No word sets this atom's rows apart.")
        text.facts(
            [
                ("used by", f"{line['support']:,} rows"),
                ("held-out error rate", error_rate(line), "wrong" if line["confirmed"] else ""),
                ("overall", percent(atoms.held_out_error_rate(run), 0)),
                ("PMI with errors", signed(line["pmi_wrong"])),
                ("with correct", signed(line["pmi_correct"])),
                ("confirmed", CONFIRMED[line["confirmed"]]),
            ]
        )
        if len(merged := run.atoms.index[run.atoms["merged_into"] == atom].drop(atom, errors="ignore")):
            text.note(
                f"It stands for {count(len(merged), 'more atom')} whose rows are mostly covered already: "
                f"{listing(merged)}."
            )
        elif line["merged_into"] != atom:
            text.note(f"Other atoms cover most of its rows, so atom {line['merged_into']} stands for it in the list.")
        for key in problems_of_atoms(run)[atom]:
            text.link(
                f"It fires on {key}: {run.problems[key].name}", navigation.address_in(run, "problems", problem=key)
            )
        with st.container(horizontal=True):
            navigation.link("failures", f"Its {mix['wrong'].sum():,} errors", atom=atom)
            navigation.link("failures", "All its rows", atom=atom, show="All")
        chart(class_mix(mix), name="class_mix", has_texts=False, alt="The true classes of the rows that use the atom")


def examples(run: Run, atom: int) -> None:
    ids = atoms.rows_using(run, atom).index
    wrong = run.rows.loc[ids, "wrong"].to_numpy()
    sides = ("Its heaviest errors", ids[wrong]), ("Its heaviest correct rows", ids[~wrong])
    for column, (title, listed) in zip(st.columns(2), sides, strict=True):
        with column, st.card(title, help="The rows with the largest weight on this atom."):
            row_cards(run, browsing.row_listing(run, listed[:EXAMPLES]))


def main() -> None:
    run, view = cache.current_run(), AtomsView.read()
    if "sue" in run.estimators:
        text.lead(atoms.finding(run))
        if (linked := view.atom) is not None and linked not in run.atoms.index:
            text.notice([f"This run has no atom {linked}, so another is open."], warning=True)
        table = run.atoms[run.atoms.index.isin([*atoms.leading_atoms(run).index, linked])]
        if not table.empty:
            atom = int(table.index[(table.index == linked if linked in table.index else table["confirmed"]).argmax()])
            left, right = st.columns([6, 5])
            with left:
                ranking(run, view, table, atom)
            with right:
                detail(run, atom)
            examples(run, atom)
    else:
        text.lead("This run has no atoms, since they come from SUE.")
        text.notice([findings.why_missing(run, "sue")])
    embedding_map(run, view)


main()
