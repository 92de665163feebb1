"""The Saliency page's second half: which method deserves belief."""

import streamlit as st

from secondguess.phrasing import count
from secondguess.run import Run
from secondguess.saliency import results as saliency_results
from secondguess.saliency.figures import agreement_matrix, deletion_curves, word_bars
from secondguess.saliency.stored import method_name, saliency_warnings, unsupported_methods, usual_method
from secondguess_dashboard import cache, navigation
from secondguess_dashboard.glossary import HELP
from secondguess_dashboard.page_views import SaliencyView
from secondguess_dashboard.widgets import adding, controls, text
from secondguess_dashboard.widgets.panels import chart, panel

CURVES = {
    "deleted": ("Deleting the top words", "Top words deleted", "A curve that falls sooner is more faithful."),
    "kept": ("Keeping only the top words", "Top words kept", "A curve that rises sooner is more faithful."),
}
ENOUGH_ERRORS = 50


def methods_compared(run: Run, view: SaliencyView) -> None:
    st.header("Which method deserves belief?", anchor="faithfulness")
    if run.saliency:
        _table(run)
        for column, (kind, (title, x_title, reading)) in zip(st.columns(2), CURVES.items(), strict=True):
            curves = saliency_results.curves(run, kind)
            with column, panel(title, name=kind, numbers=curves.drop(columns="colour").copy, caption=reading):
                chart(
                    deletion_curves(curves, x_title=x_title),
                    name=kind,
                    has_texts=False,
                    alt=f"{title}, for each method",
                )
    elif unsupported_methods(run):
        text.notice(saliency_warnings(run))
    else:
        text.note("The methods have not been measured on this run. That takes 100 test rows and the surest errors.")
        adding.offer(run, "Measure the methods", run.command("explain"))
    left, right = st.columns(2) if len(run.saliency) > 1 else (None, st.container())
    if left:
        agreement = saliency_results.agreement(run)
        with left, panel("Do they agree?", name="agreement", numbers=agreement.copy, help=HELP["agreement"]):
            chart(
                agreement_matrix(agreement),
                name="agreement",
                has_texts=False,
                alt="The rank correlation of each two methods",
            )
    with right:
        _error_words(run, view)


def _table(run: Run) -> None:
    tooltips = {title: HELP[measure] for measure, title in saliency_results.MEASURES.items()}
    control = run.saliency[saliency_results.CONTROL]
    caption = f"On a seeded sample of {count(control['rows'], 'test row')}, best first."
    caption += " The intervals are 95% bootstrap ones." if control["rows"] >= saliency_results.MIN_VERDICT_ROWS else ""
    if marked := control["rationale_rows"]:
        caption += f" Plausibility is on the {marked:,} with a rationale."
    with panel("Faithfulness", name="methods", caption=caption, numbers=lambda: saliency_results.method_numbers(run)):
        st.dataframe(
            saliency_results.method_table(run),
            column_config={
                title: st.column_config.TextColumn(help=tooltip)
                for title, tooltip in (tooltips | {"Method": HELP["methods"]}).items()
            },
            hide_index=True,
            height="content",
            alt="The saliency methods' measures",
        )
        if caveats := saliency_results.caveats(run):
            text.note(" ".join(caveats))


def _error_words(run: Run, view: SaliencyView) -> None:
    ranked = [key for key in saliency_results.ranked_methods(run) if key != saliency_results.CONTROL]
    sources: dict[str, str | None] = {f"{method_name(run, key)}, on the sample": key for key in ranked}
    if not run.why_no_attention:
        sources[f"{method_name(run, usual_method(run))}, on all test rows"] = None
    if not (sources and run.has("labels")):
        return
    # A small sample has hardly a word that comes twice.
    enough = run.rows.loc[saliency_results.sample_ids(run), "wrong"].sum() >= ENOUGH_ERRORS
    title, index = "Words that drive errors", 0 if enough or run.why_no_attention else len(sources) - 1
    with panel(title, name="error_words", numbers=lambda: table, help=HELP["error_words"]):
        source = controls.select(view, "words_by", "By", list(sources), start=index, label_visibility="collapsed")
        table = cache.error_words(run, sources[source])
        if table.empty:
            text.note("No word leads the maps of two or more errors here, more often than it leads those of others.")
            return
        chart(
            word_bars(table),
            name="error_words",
            alt="The words that lead the maps of most errors",
            on_click=lambda data: navigation.go("failures", search=table["word"].iloc[int(data[0])], split="test"),
        )
