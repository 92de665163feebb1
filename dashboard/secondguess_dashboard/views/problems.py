"""Problems: what is the model bad at, and why?"""

from functools import partial

import streamlit as st

from secondguess.analysis import browsing
from secondguess.analysis.features import status_of
from secondguess.diagnosis import hypotheses
from secondguess.diagnosis.figures import problem_map
from secondguess.diagnosis.layout import problem_layout
from secondguess.diagnosis.options import MAX_CHARACTERS, Hypothesis
from secondguess.diagnosis.results import EXPECTED, Problems, headline, hint
from secondguess.diagnosis.stored import PROBLEMS
from secondguess.errors import UserError
from secondguess.options import DEFAULT_ENCODER
from secondguess.run import Run
from secondguess.serving import access
from secondguess_dashboard import cache, navigation
from secondguess_dashboard.glossary import HELP
from secondguess_dashboard.page_views import ProblemsView
from secondguess_dashboard.widgets import adding, controls, text
from secondguess_dashboard.widgets.actions import Action
from secondguess_dashboard.widgets.embedding_map import LAYOUTS
from secondguess_dashboard.widgets.panels import chart, csv_file, panel
from secondguess_dashboard.widgets.problem_card import problem_card
from secondguess_dashboard.widgets.row_table import one_line

TRIED = "hypothesis_tried"
"""What was typed stays out of the address, as it may be private."""


def with_hypotheses(run: Run) -> Problems:
    return Problems(run, hypotheses.kept_hypotheses(cache.database(), run))


def hypothesis_form(run: Run) -> None:
    action, tried = Action("hypothesis"), (TRIED, run.name, run.stage(PROBLEMS).key)
    with (
        st.card("Test your own hypothesis", help=HELP["hypothesis"], height="content"),
        st.form("hypothesis", border=False),
    ):
        with st.container(horizontal=True, vertical_alignment="bottom"):
            box = partial(st.text_input, max_chars=MAX_CHARACTERS)
            typed = {
                "about": box("Texts about", placeholder="a late delivery"),
                "phrase": box("With the phrase", placeholder="no longer"),
            }
            if len(run.other_columns.columns):
                typed["where"] = box("Where a column is", placeholder="shop=north, or price>=5")
            of_class = st.selectbox("Of the true class", run.task.label_classes, None, placeholder="Any")

            def test() -> None:
                st.session_state.pop(str(tried), None)
                hypothesis = Hypothesis(
                    **{name: value.strip() or None for name, value in typed.items()}, of_class=of_class
                )
                if not hypothesis.changed():
                    raise UserError("Fill in at least one of the boxes.")
                hypotheses.tested(run, guess := hypotheses.guess_for(run, hypothesis, cache.embed_description))
                st.session_state[str(tried)] = guess

            action.button("Test", test, draw=st.form_submit_button, type="primary")
        action.show_problem()
    if guess := st.session_state.get(str(tried)):

        def keep() -> None:
            hypotheses.keep_guess(cache.database(), run, guess)
            del st.session_state[str(tried)]

        button = partial(action.button, "Keep it", keep, icon=":material/bookmark_add:")
        problem_card(hypotheses.tested(run, guess), ProblemsView(), is_open=True, extras=button)


def row_map(run: Run, view: ProblemsView) -> None:
    caption = "Filled marks are errors, and hollow ones are right answers. Click one to open its row."
    card = panel(
        "Where the problems lie",
        name="problem_map",
        numbers=lambda: points.reset_index(drop=True),
        caption=caption,
        help=HELP["problem_map"],
    )
    with card:
        layouts = ["PCA"] if access.is_read_only() else ["t-SNE", "PCA"]
        layout = LAYOUTS[
            controls.segments(view, "layout", "Layout", layouts, label_visibility="collapsed", size="small")
        ]
        with st.spinner("Laying out the rows"):
            points = problem_layout(run, layout)
        rows = browsing.row_listing(run, points.index)
        points = points.assign(row=rows["row"], text=one_line(rows, 90), wrong=run.rows["wrong"])
        chart(
            problem_map(points, {one.id: one.name for one in run.problems}),
            name="problem_map",
            alt="A map of the texts, coloured by problem",
            on_click=lambda dot: navigation.go("failures", row=int(dot[0]), show="All"),
        )
        if len(points) < len(run.rows):
            text.note(
                f"{len(points):,} of the {len(run.rows):,} rows are drawn, with more than their share of the problems'."
            )


def main() -> None:
    run, view = cache.current_run(), ProblemsView.read()
    if not run.has_stage(PROBLEMS):
        text.lead("The problems are being looked for." if status_of(run) == "running" else headline(run))
        if status_of(run) != "running":
            adding.offer(run, "Find the problems", run.command("problems"))
        return
    found, forgetting = with_hypotheses(run), Action("forget")
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        text.lead(headline(run))
        if len(found) or found.hypotheses:
            options: dict = {
                "icon": ":material/download:",
                "type": "tertiary",
                "on_click": "ignore",
            }
            st.download_button(
                "CSV", lambda: csv_file(with_hypotheses(run).to_frame()), "problems.csv", "text/csv", **options
            )
    if (advice := hint(run)) and not access.is_read_only():
        text.note(advice)
        adding.offer(run, "Look again with an English encoder", run.command("problems", f"--encoder={DEFAULT_ENCODER}"))
    if len(found):
        text.note(f"Each was chosen on some rows and confirmed on others, and no row is in two. {EXPECTED}")
    opened = view.problem or "P1"
    for problem in found:
        problem_card(problem, view, is_open=problem.id == opened)
    for problem in found.hypotheses:
        forget = partial(hypotheses.forget_guess, cache.database(), run, problem.id)
        button = partial(forgetting.button, f"Forget {problem.id}", forget, type="tertiary", icon=":material/delete:")
        problem_card(problem, view, is_open=problem.id == opened, extras=None if access.is_read_only() else button)
    forgetting.show_problem()
    if not access.is_read_only():
        hypothesis_form(run)
    if len(found):
        row_map(run, view)


main()
