"""Inviting raters, and taking their links or their answers away."""

import hashlib
import itertools
import secrets
from collections.abc import Iterable, Sequence
from sqlite3 import Connection
from typing import NamedTuple
from urllib.parse import urlsplit

from secondguess.addresses import LOOPBACK, is_loopback, reachable
from secondguess.errors import OptionError, UserError
from secondguess.phrasing import listing
from secondguess.store.database import Database, insert, now
from secondguess.studies.options import PORT, checked_line
from secondguess.studies.study import Study, deal_turns

BASE_URL = f"http://{LOOPBACK}:{PORT}"
MAX_RATERS = 500
TOKEN_BYTES = 24
PREVIEW = ""
"""The pseudonym of the lead's own link, which no rater can have."""


class Invitation(NamedTuple):
    """A rater's pseudonym, their field, and their secret link.

    Examples
    --------
    >>> secondguess.study.invite("pilot", "Ada", expertise="law")[0].expertise
    'law'
    """

    rater: str
    expertise: str
    link: str
    """Only its hash is stored, so it cannot be shown again."""


def invite(
    database: Database,
    name: str,
    pseudonyms: Sequence[str],
    *,
    count: int,
    expertise: str,
    base_url: str | None,
    renew: bool,
) -> list[Invitation]:
    """The named raters, and `count` more under made-up names. `renew` gives known raters new links instead."""
    base_url = None if base_url is None else checked_base_url(base_url)
    pseudonyms = [checked_line(pseudonym, "A pseudonym") for pseudonym in pseudonyms]
    expertise = expertise.strip() and checked_line(expertise, "The field of expertise")
    if len(set(pseudonyms)) < len(pseudonyms) or count < 0 or not (pseudonyms or count):
        raise UserError("Name each rater once, or say how many to invite.")
    if renew and count:
        raise OptionError("renew", "takes only names.")
    with database.writing() as connection:
        study = Study(database, name, within=connection)
        if renew:
            return [_renewed(connection, study, pseudonym, expertise, base_url) for pseudonym in pseudonyms]
        if known := [pseudonym for pseudonym in pseudonyms if pseudonym in study.raters.index]:
            raise UserError(
                f"The study already has {listing(known)}.", "For a new link that keeps the answers, pass {renew}."
            )
        if len(study.raters) + len(pseudonyms) + count > MAX_RATERS:
            raise UserError(
                f"A study can have {MAX_RATERS} raters, and this one has {len(study.raters)}. Invite fewer."
            )
        made_up = (f"R{number}" for number in itertools.count(study.invited + 1))
        pseudonyms += itertools.islice((p for p in made_up if p not in (*study.raters.index, *pseudonyms)), count)
        # A withdrawn rater's slot is filled again, which restores the counterbalancing.
        taken = {slot for (slot,) in connection.execute("SELECT slot FROM raters WHERE study = ?", (study.id,))}
        slots = (slot for slot in itertools.count() if slot not in taken)
        connection.execute("UPDATE studies SET invited = invited + ? WHERE id = ?", (len(pseudonyms), study.id))
        return [
            _added(connection, study, pseudonym, expertise, next(slots), base_url or usual_base_url(study))
            for pseudonym in pseudonyms
        ]


def preview_link(database: Database, name: str, base_url: str) -> str:
    """It starts afresh, and takes the place of an earlier one. Its answers count nowhere."""
    with database.writing() as connection:
        study = Study(database, name, within=connection)
        connection.execute("DELETE FROM raters WHERE study = ? AND slot IS NULL", (study.id,))
        return _added(connection, study, PREVIEW, "", None, base_url).link


def revoke(database: Database, name: str, pseudonym: str) -> None:
    with database.writing() as connection:
        rater = _find_rater(connection, Study(database, name, within=connection), pseudonym)
        connection.execute("UPDATE raters SET token_hash = NULL WHERE id = ?", (rater,))


def purge_rater(database: Database, name: str, pseudonym: str) -> None:
    """All that stays is how many have withdrawn. One who never began is not among those."""
    with database.writing() as connection:
        study = Study(database, name, within=connection)
        connection.execute("DELETE FROM raters WHERE id = ?", (_find_rater(connection, study, pseudonym),))
        connection.execute("DELETE FROM pins WHERE study = ?", (name,))  # A pinned chart holds their answers.
        began = int(study.raters["consented"].notna()[pseudonym])
        connection.execute("UPDATE studies SET withdrawn = withdrawn + ? WHERE id = ?", (began, study.id))
    database.compact()


def require_rater(study: Study, pseudonym: str) -> None:
    if pseudonym not in study.raters.index:
        known = f"Its raters are {listing(study.raters.index)}." if len(study.raters) else "Nobody is invited yet."
        raise UserError(f"The study '{study.name}' has no rater {listing([pseudonym])}. {known}")


def hash_token(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def checked_base_url(base_url: str) -> str:
    try:
        parts = urlsplit(base_url := base_url.strip().rstrip("/"))
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or not base_url.isprintable() or set(base_url) & set("?# "):
        raise UserError(
            "The base URL must be the address at which raters reach the rating pages, such as https://rate.example.org."
        )
    return base_url


def usual_base_url(study: Study) -> str:
    return study.raters["base_url"].iloc[-1] if len(study.raters) else BASE_URL


def link_warnings(invitations: Iterable[Invitation]) -> list[str]:
    links = [urlsplit(invitation.link) for invitation in invitations]
    if any(is_loopback(reachable(link.hostname or "")) for link in links):
        return ["These links point to loopback, so they open only on this computer. For others, give a base URL."]
    is_plain = any(link.scheme == "http" for link in links)
    return ["These links are not https, so others on the network can read them and the texts."] if is_plain else []


def _added(
    connection: Connection, study: Study, pseudonym: str, expertise: str, slot: int | None, base_url: str
) -> Invitation:
    record = {"pseudonym": pseudonym, "expertise": expertise, "slot": slot, "base_url": base_url, "invited": now()}
    rater = insert(connection, "raters", study=study.id, **record)
    deal_turns(connection, rater, study.schedule(slot or 0))
    return Invitation(pseudonym, expertise, _new_link(connection, rater, base_url))


def _renewed(connection: Connection, study: Study, pseudonym: str, expertise: str, base_url: str | None) -> Invitation:
    rater = _find_rater(connection, study, pseudonym)
    expertise = expertise or study.raters.at[pseudonym, "expertise"]
    base_url = base_url or study.raters.at[pseudonym, "base_url"]
    connection.execute("UPDATE raters SET expertise = ?, base_url = ? WHERE id = ?", (expertise, base_url, rater))
    return Invitation(pseudonym, expertise, _new_link(connection, rater, base_url))


def _new_link(connection: Connection, rater: int, base_url: str) -> str:
    # In hex, since mail programs cut a link that ends in a dash.
    token = secrets.token_hex(TOKEN_BYTES)
    connection.execute("UPDATE raters SET token_hash = ? WHERE id = ?", (hash_token(token), rater))
    return f"{base_url}/r/{token}"


def _find_rater(connection: Connection, study: Study, pseudonym: str) -> int:
    require_rater(study, pseudonym)
    query = "SELECT id FROM raters WHERE study = ? AND pseudonym = ?"
    return connection.execute(query, (study.id, pseudonym)).fetchone()["id"]
