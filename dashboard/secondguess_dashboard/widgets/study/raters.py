"""Inviting raters, and who has finished."""

from collections.abc import Callable
from typing import Any

import pandas as pd
import streamlit as st

from secondguess.studies import findings
from secondguess.studies import raters as invitations
from secondguess.studies.raters import Invitation
from secondguess.studies.results import StudyResults
from secondguess.studies.study import Study
from secondguess_dashboard import cache
from secondguess_dashboard.glossary import HELP
from secondguess_dashboard.widgets import controls, text
from secondguess_dashboard.widgets.actions import Action
from secondguess_dashboard.widgets.panels import panel
from secondguess_dashboard.widgets.study.letting_in import letting_in

LINKS = "new_links"


def raters(found: StudyResults) -> None:
    study = found.study
    made: dict[str, Invitation] = st.session_state.setdefault(LINKS, {}).setdefault(study.id, {})
    left, right = st.columns([3, 2])
    with left, st.card("Invite"):
        base_url = _invite(study, made)
    with right, st.card("Let them in"):
        letting_in(study, base_url)
    live = study.raters.index[~study.raters["revoked"]]
    if links := [one for one in made.values() if one.rater in live]:
        table = pd.DataFrame(links)
        caption = "Send each rater their own now. Only its hash is stored, so it is gone when you reload."
        with panel("New links", name="links", numbers=table.copy, caption=caption):
            text.command("\n".join(table["rater"] + "  " + table["link"]))
            if warnings := invitations.link_warnings(links):
                text.notice(warnings, warning=True)
    if not study.raters.empty:
        with rater_panel(found):
            _manage(study, made, base_url)


def afresh(found: StudyResults, table: Callable[[StudyResults], pd.DataFrame]) -> Callable[[], pd.DataFrame]:
    """For a download, which must have the answers that came since the page was drawn."""
    return lambda: table(cache.study_results(found.study.name))


def rater_panel(found: StudyResults) -> Any:
    table = found.raters
    shown = table.assign(
        status=table["status"] + table["revoked"].map({True: ", link revoked", False: ""}),
        done=table["rated"] + table["skipped"],
        tells_random=table["tells_random"].map({True: "yes", False: "no"}).fillna("too few answers"),
    )
    columns = {
        "rater": st.column_config.TextColumn("Rater"),
        "expertise": st.column_config.TextColumn("Expertise"),
        "status": st.column_config.TextColumn("Status"),
        "done": st.column_config.ProgressColumn(
            "Done", format=f"%d of {found.study.items}", min_value=0, max_value=found.study.items, color="blue"
        ),
        "skipped": st.column_config.NumberColumn("Skipped"),
        "median_seconds": st.column_config.NumberColumn("Seconds an item", format="%.1f", help=HELP["pace"]),
    }
    if found.has_control:
        columns["tells_random"] = st.column_config.TextColumn("Tells random apart", help=HELP["tells_random"])
    with (card := panel("Raters", name="raters", numbers=afresh(found, lambda now: now.raters))):
        st.dataframe(
            shown, column_order=list(columns), column_config=columns, hide_index=True, placeholder="–", alt="Raters"
        )
    return card


def _invite(study: Study, made: dict[str, Invitation]) -> str:
    """It gives the base URL as it is typed."""
    action = Action(f"invite {study.id}")

    # Who is asked for is emptied once they have their links, so that another click invites nobody.
    first, second, third = st.columns([3, 2, 3])
    hints: dict[str, Any] = {
        "placeholder": "R1, R2…",
        "help": "With commas between them. Leave it empty to have them made up.",
    }
    names = first.text_input("Pseudonyms", **hints, **controls.kept(f"names {len(made)} {study.id}"))
    count = second.number_input(
        "Or how many", 1, invitations.MAX_RATERS, None if made else 1, **controls.kept(f"count {len(made)} {study.id}")
    )
    expertise = third.text_input("Field of expertise", placeholder="Optional", **controls.kept(f"expertise {study.id}"))
    base_url = st.text_input(
        "Base URL: where raters reach the server",
        invitations.usual_base_url(study),
        **controls.kept(f"base {study.id}"),
    )

    def invite() -> None:
        named = [name for name in names.split(",") if name.strip()]
        _make_links(
            study, made, named, count=0 if named else count or 0, expertise=expertise, base_url=base_url, renew=False
        )

    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        action.button("Make links", invite, type="primary", icon=":material/link:")
        if not study.is_locked:
            text.note("The first link fixes the study's texts.")
    action.show_problem()
    return base_url


def _manage(study: Study, made: dict[str, Invitation], base_url: str) -> None:
    action = Action(f"manage {study.id}")
    with st.container(horizontal=True, vertical_alignment="center"):
        options: dict[str, Any] = {"placeholder": "Choose a rater", "label_visibility": "collapsed", "width": 220}
        rater = st.selectbox("Rater", study.raters.index.tolist(), None, key="managed_rater", **options) or ""
        action.button(
            "New link",
            lambda: _make_links(study, made, [rater], count=0, expertise="", base_url=base_url, renew=True),
            disabled=not rater,
            help="At the base URL above. The old one stops working, and the answers stay.",
        )
        action.button(
            "Revoke the link",
            lambda: invitations.revoke(study.database, study.name, rater),
            disabled=not rater,
            help="The answers stay.",
        )
        if rater:
            warning = findings.purge_notice(study, rater)
            action.confirm(
                "Remove", warning, "Erase the rater", lambda: invitations.purge_rater(study.database, study.name, rater)
            )
    action.show_problem()


def _make_links(study: Study, made: dict[str, Invitation], names: list[str], **options: Any) -> None:
    made.update({one.rater: one for one in invitations.invite(study.database, study.name, names, **options)})
