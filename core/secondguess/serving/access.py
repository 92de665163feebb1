"""Who may use the dashboard, and for what. Its process learns both from the environment."""

import os
import secrets

from secondguess.addresses import is_loopback
from secondguess.errors import UserError

PASSWORD_VARIABLE = "SECONDGUESS_PASSWORD"
TOKEN_VARIABLE = "SECONDGUESS_TOKEN"
READ_ONLY_VARIABLE = "SECONDGUESS_READ_ONLY"
MIN_PASSWORD_CHARACTERS = 8


def settle_password(host: str, password: str | None) -> tuple[str | None, bool]:
    """The password, if there is to be one, and whether it had to be made up."""
    password = os.environ.get(PASSWORD_VARIABLE) or None if password is None else password
    if password is None:
        return (None, False) if is_loopback(host) else ("-".join(secrets.token_hex(2) for _ in range(5)), True)
    if len(password) < MIN_PASSWORD_CHARACTERS or not password.isprintable():
        raise UserError(f"The dashboard's password must be at least {MIN_PASSWORD_CHARACTERS} characters, on one line.")
    return password, False


def is_read_only() -> bool:
    return os.environ.get(READ_ONLY_VARIABLE) == "1"


def require_writable() -> None:
    """The pages hide what would write or start work. This holds even if one forgets to."""
    if is_read_only():
        raise UserError("This dashboard is read-only, so it stores nothing and starts no work.")
