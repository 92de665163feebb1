"""Inviting raters, and who has finished."""

from typing import Any

import pandas as pd
import streamlit as st

from secondguess.errors import UserError
from secondguess.judgements import findings
from secondguess.judgements import raters as invitations
from secondguess.judgements.results import StudyResults
from secondguess.judgements.study import Study
from secondguess_dashboard.glossary import HELP
from secondguess_dashboard.widgets import text
from secondguess_dashboard.widgets.panels import panel

LINKS = "new_links"


def raters(found: StudyResults) -> None:
    study = found.study
    left, right = st.columns([3, 2])
    with left, st.card("Invite"):
        _invite(study)
    with right, st.card("Let them in"):
        text.note("The links work while this runs. It serves the rating pages, and nothing else.")
        text.command(findings.command(study, "serve"))
        text.note("For raters on other computers, put a proxy with TLS in front of it, and give that address here.")
    live = study.raters.index[~study.raters["revoked"]]
    if links := [one for one in st.session_state.get(LINKS, {}).get(study.id, {}).values() if one.rater in live]:
        table = pd.DataFrame(links)
        caption = "Send each rater their own now. Only its hash is stored, so it is gone when you reload."
        with panel("New links", name="links", numbers=table.copy, caption=caption):
            text.command("\n".join(table["rater"] + "  " + table["link"]))
            if warnings := invitations.link_warnings(links):
                text.notice(warnings, warning=True)
    if not study.raters.empty:
        with rater_panel(found):
            _manage(study)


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
    with (card := panel("Raters", name="raters", numbers=table.copy)):
        st.dataframe(
            shown, column_order=list(columns), column_config=columns, hide_index=True, placeholder="–", alt="Raters"
        )
    return card


def _invite(study: Study) -> None:
    with st.form("invite", border=False):
        first, second, third = st.columns([3, 2, 3])
        names = first.text_input(
            "Pseudonyms, with commas", placeholder="R1, R2…", help="Leave it empty to have them made up."
        )
        count = second.number_input("Or how many", 1, invitations.MAX_RATERS, 1)
        expertise = third.text_input("Field of expertise", placeholder="Optional")
        base_url = st.text_input("Base URL: where raters reach the server", invitations.usual_base_url(study))
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            pressed = st.form_submit_button("Make links", type="primary", icon=":material/link:")
            if not study.is_locked:
                text.note("The first link fixes the study's texts.")
    if pressed:
        named = [name for name in names.split(",") if name.strip()]
        _make_links(study, named, count=0 if named else count, expertise=expertise, base_url=base_url, renew=False)


def _manage(study: Study) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        options: dict[str, Any] = {
            "index": None,
            "placeholder": "Choose a rater",
            "label_visibility": "collapsed",
            "width": 220,
        }
        rater = st.selectbox("Rater", study.raters.index.tolist(), key="managed_rater", **options)
        renew = st.button("New link", disabled=rater is None, help="The old one stops working. The answers stay.")
        revoke = st.button("Revoke the link", disabled=rater is None, help="The answers stay.")
    if rater is None:
        return
    text.note("If this rater withdraws, this erases all that they entered:")
    text.command(findings.command(study, "purge", f"--rater={rater}"))
    if renew:
        _make_links(study, [rater], count=0, expertise="", base_url=None, renew=True)
    if revoke:
        invitations.revoke(study.database, study.name, rater)
        st.rerun()


def _make_links(study: Study, names: list[str], **options: Any) -> None:
    try:
        made = invitations.invite(study.database, study.name, names, **options)
    except UserError as error:
        text.notice([str(error)], warning=True)
        return
    st.session_state.setdefault(LINKS, {}).setdefault(study.id, {}).update({one.rater: one for one in made})
    st.rerun()
