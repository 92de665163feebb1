"""What a study's raters found."""

import pandas as pd
import streamlit as st

from secondguess.serving import access
from secondguess.studies import findings
from secondguess.studies.answers import answer_table
from secondguess.studies.figures import difference_intervals, helpfulness_scatter, rating_distribution
from secondguess.studies.results import StudyResults
from secondguess_dashboard import cache
from secondguess_dashboard.glossary import HELP
from secondguess_dashboard.page_views import StudiesView
from secondguess_dashboard.widgets import controls, text
from secondguess_dashboard.widgets.panels import chart, csv_file, panel
from secondguess_dashboard.widgets.study.raters import afresh, rater_panel

MAX_COMMENTS = 40


def results(found: StudyResults, view: StudiesView) -> None:
    if found.scores.empty:
        inviting = "" if access.is_read_only() else " Invite raters under Raters."
        text.notice([f"There are no ratings yet. The results appear here as raters answer.{inviting}"])
        if not found.comments.empty:
            _comments(found)
        return
    if warnings := found.study.warnings:
        text.notice(warnings, warning=True)
    text.findings(filter(None, (say(found) for say in (findings.progress, findings.agreement, findings.attentiveness))))
    overall = _overall(found)
    with panel(
        "The answers", name="answers", numbers=afresh(found, lambda now: findings.with_counts(now, _overall(now)))
    ):
        text.note(found.study.design.question)
        labels = findings.scale_names(found)
        chart(
            rating_distribution(overall, labels),
            name="answers",
            has_texts=False,
            alt="The share of each answer, by condition",
        )
    left, right = st.columns(2)
    with left:
        _differences(found, view)
    scores = afresh(found, lambda now: now.map_scores)
    with right, panel("Helpful against faithful", name="faithful", numbers=scores, help=HELP["helpful"]):
        text.note(findings.faithfulness(found))
        y_title = "Mean preference" if found.is_pair else "Mean rating"
        figure = helpfulness_scatter(
            found.map_scores.dropna(), overall["condition"].tolist(), y_title=y_title, scale=found.scale
        )
        chart(figure, name="faithful", has_texts=False, alt="Each map's mean score against its comprehensiveness")
    _splits(found)
    rater_panel(found)
    _comments(found)
    _export(found)


def _overall(found: StudyResults) -> pd.DataFrame:
    return found.means.query("split == 'all'")


def _differences(found: StudyResults, view: StudiesView) -> None:
    table = findings.all_differences(found)
    with panel(
        "Paired differences", name="differences", numbers=afresh(found, findings.all_differences), help=HELP["paired"]
    ):
        offered = table["comparison"].unique().tolist()
        chosen = controls.select(view, "comparison", "Comparison", offered, label_visibility="collapsed")
        shown = table[table["comparison"] == chosen]
        x_title = f"{'Preference' if found.is_pair else 'Difference in rating'}, with its 95% interval"
        chart(
            difference_intervals(shown, x_title=x_title),
            name="differences",
            has_texts=False,
            alt="The difference, overall and by rater",
        )
        if note := findings.missing_intervals(shown):
            text.note(note)


def _splits(found: StudyResults) -> None:
    means = found.means
    table = pd.crosstab(means["condition"], findings.group_names(means), findings.estimates(means), aggfunc="first")
    table = table.loc[means["condition"].unique(), findings.group_names(means).unique()].rename_axis("Condition")
    caption = "With 95% intervals that allow for both raters and texts."
    with panel(
        "Means by outcome and expertise",
        name="means",
        numbers=afresh(found, lambda now: findings.with_counts(now, now.means)),
        caption=caption,
    ):
        st.dataframe(table, height="content", alt="Each condition's mean in each group")
        if note := findings.missing_intervals(means):
            text.note(note)


def _comments(found: StudyResults) -> None:
    comments = found.comments
    with panel("Comments", name="comments", numbers=afresh(found, lambda now: now.comments)):
        if comments.empty:
            text.note("No rater has commented.")
        for comment in comments.tail(MAX_COMMENTS).itertuples():
            with st.container(gap="xsmall"):
                text.passage(comment.comment)
                answer = "skipped" if pd.isna(comment.rating) else f"{comment.rating:.0f}"
                text.facts(
                    [
                        ("rater", comment.rater),
                        ("text", str(comment.text_number)),
                        ("shown", comment.condition),
                        ("answer", answer),
                    ]
                )
        if len(comments) > MAX_COMMENTS:
            text.note(f"These are {MAX_COMMENTS} of {len(comments):,}. The CSV has them all.")


def _export(found: StudyResults) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        button = st.container(width="content")
        options = {
            name: st.checkbox(f"With the {name}", True, key=f"with_{name}", persist_state="session")
            for name in ("texts", "comments")
        }
        button.download_button(
            "Every answer as CSV",
            lambda: csv_file(answer_table(cache.study_results(found.study.name).study, **options)),
            file_name="answers.csv",
            mime="text/csv",
            icon=":material/download:",
            on_click="ignore",
        )
