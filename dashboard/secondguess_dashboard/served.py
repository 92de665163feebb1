"""What the server runs: the app, behind the password if there is one."""

import os
from pathlib import Path

import streamlit as st
from starlette.middleware import Middleware

from secondguess.access import PASSWORD_VARIABLE
from secondguess_dashboard.password import PasswordGate

password = os.environ.get(PASSWORD_VARIABLE)
app = st.App(Path(__file__).with_name("app.py"), middleware=[Middleware(PasswordGate, password)] if password else [])
