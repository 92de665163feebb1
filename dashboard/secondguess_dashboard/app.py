"""The frame around every page."""

from pathlib import Path

import streamlit as st

from secondguess.errors import UserError, explanation
from secondguess.plugins import load_plugins
from secondguess.reporting.templating import STATIC
from secondguess.serving import access
from secondguess.store.manifest import RunPart
from secondguess_dashboard import address, cache, navigation, view_state
from secondguess_dashboard.page_views import ReportView
from secondguess_dashboard.reading_ahead import read_ahead
from secondguess_dashboard.widgets import frame, text
from secondguess_dashboard.widgets.actions import Action

ASSETS = Path(__file__).with_name("assets")
PAGES = {
    "overview": ("Overview", "How far can this model be trusted?"),
    "problems": ("Problems", "What is it bad at, and why?"),
    "failures": ("Failures", "Where is it confidently wrong?"),
    "atoms": ("Atoms", "Which patterns go with errors?"),
    "review": ("Review", "Which labels are wrong?"),
    "saliency": ("Saliency", "Which words decided?"),
    "calibration": ("Calibration", "Does 90% mean 90%?"),
    "risk": ("Risk and coverage", "Which predictions should go to a person?"),
    "gates": ("Gates", "Does the promise hold on live traffic?"),
    "try_it": ("Try it", "What happens if I change the text?"),
    "compare": ("Compare", "How do these runs differ?"),
    "studies": ("Studies", "What did the experts find helpful?"),
    "report": ("Report", "What should others see?"),
    "new_analysis": ("New analysis", "How does a model do on my file?"),
}
NEEDS: dict[str, list[RunPart]] = {
    "problems": ["labels", "texts"],
    "review": ["labels", "texts"],
    "saliency": ["model"],
    "calibration": ["labels"],
    "risk": ["labels"],
    "try_it": ["model"],
}
RUNLESS, STARTING_WORK = ("gates", "compare", "studies", "report", "new_analysis"), ("try_it", "new_analysis")

st.set_page_config(page_title="secondguess", page_icon=ASSETS / "icon.svg", layout="wide")
st.logo(ASSETS / "icon.svg")
st.html(ASSETS / "style.css")
st.html(STATIC / "text.css")

closed = STARTING_WORK if access.is_read_only() else ()
pages = [
    st.Page(f"views/{name}.py", title=title, visibility="hidden" if name in closed else "visible")
    for name, (title, _) in PAGES.items()
]
page = st.navigation(pages, position="top")
name, question = next((name, question) for name, (title, question) in PAGES.items() if title == page.title)
address.enter(name)
try:
    load_plugins()
    if name in closed:
        frame.runless_header(question)
        text.lead("This dashboard is read-only, and this page would run a model.")
        navigation.link("overview", "See the results")
    elif name == "report" and ReportView.read().slide is not None:
        st.html(ASSETS / "presenting.css")
        page.run()
    elif frame.runless_header(question) if name in RUNLESS else frame.header(question):
        view_state.tell_news()
        Action("pin").show_problem()
        navigation.follow()
        for part in NEEDS.get(name, []):
            cache.current_run().require(part, "This page")
        page.run()
        if name not in RUNLESS:
            read_ahead(cache.current_run())
except (UserError, OSError) as error:
    text.notice([explanation(error)], warning=True)
