"""What the server runs: the app, behind the password or the token."""

import os
from pathlib import Path

import streamlit as st
from starlette.middleware import Middleware

from secondguess.serving.access import PASSWORD_VARIABLE, TOKEN_VARIABLE
from secondguess_dashboard.page_script import PageScript
from secondguess_dashboard.password import PasswordGate

password = os.environ.get(PASSWORD_VARIABLE)
gate = Middleware(PasswordGate, password or os.environ[TOKEN_VARIABLE], is_token=not password)
app = st.App(Path(__file__).with_name("app.py"), middleware=[gate, Middleware(PageScript)])
