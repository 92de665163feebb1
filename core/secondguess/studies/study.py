"""A stored study, as its lead sees it."""

import json
import re
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import asdict
from functools import cached_property
from sqlite3 import Connection
from typing import Any

import pandas as pd

from secondguess.errors import UserError
from secondguess.phrasing import count, listing
from secondguess.saliency.methods import METHODS
from secondguess.store.database import Database
from secondguess.studies.options import Design
from secondguess.studies.schedule import Turn, schedule

TELLING_DENSITY = 1.5
TABLES = {
    "conditions": "SELECT number, name, run, method, model, revision FROM conditions WHERE study = ? ORDER BY number",
    "texts": "SELECT number, text, text_pair, label, practice, excluded FROM texts WHERE study = ? ORDER BY number",
    "maps": "SELECT text AS text_number, condition, prediction, comprehensiveness, shading FROM maps WHERE study = ?",
    "raters": """SELECT pseudonym AS rater, expertise, token_hash IS NULL AS revoked, base_url, consented FROM raters
        WHERE study = ? AND slot IS NOT NULL ORDER BY id""",
    "answers": """SELECT pseudonym AS rater, position, turns.text AS text_number, condition, right_condition, rating,
        comment, seconds, time FROM answers JOIN turns USING (rater, position) JOIN raters ON raters.id = answers.rater
        WHERE study = ? AND slot IS NOT NULL ORDER BY raters.id, position, answers.id""",
}


class Study:
    """A study as it stood when it was opened. `summary()` says what it is.

    Attributes
    ----------
    texts : DataFrame
        Its texts, by number.
    conditions : DataFrame
        The run and the method of each condition.

    Examples
    --------
    >>> secondguess.study.show("pilot").conditions["method"].tolist()
    ['attention', 'random']
    """

    def __init__(self, database: Database, name: str, *, within: Connection | None = None) -> None:
        self.database = database
        with nullcontext(within) if within else database.reading() as connection:
            record = find_study(connection, name)
            tables = {key: _table(connection, query, record["id"]) for key, query in TABLES.items()}
        self.id, self.name, self.created = record["id"], record["name"], record["created"]
        self.design = Design.stored(json.loads(record["design"]))
        self.invited, self.withdrawn, self.is_locked = record["invited"], record["withdrawn"], record["invited"] > 0
        self.conditions = tables["conditions"].set_index("number")
        texts = tables["texts"].set_index("number").astype({"practice": bool, "excluded": bool})
        maps = tables["maps"].astype({"comprehensiveness": float})
        self.maps = maps.assign(correct=maps["prediction"] == maps["text_number"].map(texts["label"]))
        share = self.maps.groupby("text_number")["correct"].mean()
        self.texts = texts.assign(outcome=share.map({1.0: "correct", 0.0: "incorrect"}).fillna("mixed"))
        self.raters = tables["raters"].astype({"revoked": bool}).set_index("rater")
        self.answers = tables["answers"].astype(
            {"position": int, "text_number": int, "rating": float, "seconds": float}
        )
        """Every answer, earlier ones and practice too. A skip has no rating."""

    def __repr__(self) -> str:
        return f"Study({self.name!r}, {count(self.items, 'item')}, {count(len(self.raters), 'rater')})"

    @cached_property
    def rated(self) -> pd.DataFrame:
        """The texts whose answers count."""
        return self.texts[~self.texts["practice"] & ~self.texts["excluded"]]

    @cached_property
    def practised(self) -> pd.DataFrame:
        return self.texts[self.texts["practice"] & ~self.texts["excluded"]]

    @property
    def items(self) -> int:
        return len(self.rated) * len(self.design.showings(len(self.conditions)))

    @property
    def minutes(self) -> int:
        rated, practised = (
            [max(len(whole.split()), len(whole) // 10) for whole in part["text"] + " " + part["text_pair"]]
            for part in (self.rated, self.practised)
        )
        return self.design.minutes(rated, practised, len(self.conditions))

    def schedule(self, slot: int) -> list[Turn]:
        texts = self.rated.sort_values("outcome", kind="stable").index.tolist()
        return schedule(self.design, texts, self.practised.index.tolist(), len(self.conditions), slot)

    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {
            "study": self.name,
            "created": self.created,
            "design": asdict(self.design) | {"scale": list(self.design.scale)},
            "conditions": self.conditions.to_dict("records"),
            "texts": self.rated["outcome"].value_counts().to_dict(),
            "excluded": self.texts.index[self.texts["excluded"]].tolist(),
            "items": self.items,
            "minutes": self.minutes,
            "locked": self.is_locked,
            "warnings": self.warnings,
        }

    @property
    def warnings(self) -> list[str]:
        design = self.design
        wording = " ".join([design.question, design.instructions, design.consent, *design.scale])
        methods = (METHODS[key].name for key in self.conditions["method"] if key in METHODS)
        names = dict.fromkeys([*self.conditions["run"], *methods, "TATU"])
        # Our own wording is no leak, whatever a run is called.
        usual = " ".join(map(str, asdict(Design(design.layout)).values()))
        named = [name for name in names if _mentions(wording, name) and not _mentions(usual, name)]
        found = [f"The raters will read {listing(named)} in the wording, which may unblind them."] if named else []
        shown = self.maps["shading"].map(lambda shading: sum(stretch[3] > 0 for stretch in json.loads(shading)))
        if (words := shown.groupby(self.maps["condition"]).mean()).max() > TELLING_DENSITY * words.min():
            sparse, dense = self.conditions["name"][[words.idxmin(), words.idxmax()]]
            found.append(
                f"{sparse} highlights {words.min():.1f} words of a text, and {dense} {words.max():.1f}, which raters "
                "can tell apart. To hide that, create the study with a number of words to highlight."
            )
        if design.stored_only:
            found.append("Only texts with stored maps were taken, so the wrong predictions may be the surest ones.")
        if unmeasured := int(self.maps["comprehensiveness"].isna().sum()):
            found.append(f"The faithfulness of {count(unmeasured, 'map')} is unknown, since no model was used.")
        return found


def study_names(source: Database | Connection) -> list[str]:
    """Newest first."""
    with source.reading() if isinstance(source, Database) else nullcontext(source) as connection:
        return [name for (name,) in connection.execute("SELECT name FROM studies ORDER BY id DESC")]


def find_study(connection: Connection, name: str) -> Any:
    names = study_names(connection)
    if (tidy := " ".join(name.split())) not in names:
        fix = f"The studies are {listing(names)}." if names else "Make one with: secondguess study create"
        raise UserError(f"This workspace has no study {listing([name])}. {fix}")
    return connection.execute("SELECT * FROM studies WHERE name = ?", (tidy,)).fetchone()


def exclude_texts(database: Database, name: str, numbers: Iterable[int], *, excluded: bool = True) -> Study:
    """Only until the first invitation, so that no text is dropped for how it was rated."""
    with database.writing() as connection:
        study, numbers = Study(database, name, within=connection), list(numbers)
        if study.is_locked:
            raise UserError(f"The study '{study.name}' has invited raters, so its texts are fixed. Create a new one.")
        if unknown := sorted(set(numbers) - set(study.texts.index)):
            raise UserError(f"The study has no text {listing(unknown)}. Its texts are 1 to {len(study.texts)}.")
        if excluded and len(set(study.rated.index) - set(numbers)) < 2:
            raise UserError("A study needs at least 2 texts to rate. Exclude fewer.")
        changes = [(excluded, study.id, int(number)) for number in numbers]
        connection.executemany("UPDATE texts SET excluded = ? WHERE study = ? AND number = ?", changes)
        study = Study(database, name, within=connection)
        for (preview,) in connection.execute("SELECT id FROM raters WHERE study = ?", (study.id,)).fetchall():
            deal_turns(connection, preview, study.schedule(0))
    return study


def deal_turns(connection: Connection, rater: int, turns: list[Turn]) -> None:
    """They are stored, so that no later release can change a rater's order."""
    connection.execute("DELETE FROM turns WHERE rater = ?", (rater,))
    lines = [(rater, position, *turn) for position, turn in enumerate(turns, start=1)]
    connection.executemany("INSERT INTO turns VALUES (?, ?, ?, ?, ?)", lines)


def purge_study(database: Database, name: str) -> None:
    with database.writing() as connection:
        connection.execute("DELETE FROM studies WHERE id = ?", (find_study(connection, name)["id"],))
        connection.execute("DELETE FROM pins WHERE study = ?", (name,))
    database.compact()


def studies_holding(database: Database, run_name: str, texts: Iterable[str] | None) -> list[str]:
    """Those with any of a run's texts, or if these cannot be read, those made from a run of that name."""
    query = "SELECT name, text FROM studies JOIN texts ON study = id"
    if texts is None:
        query = "SELECT studies.name, run FROM studies JOIN conditions ON study = id"
    with database.reading() as connection:
        held = connection.execute(query).fetchall()
    wanted = {value for _, value in held}.intersection([run_name] if texts is None else texts)
    return sorted({name for name, value in held if value in wanted})


def _table(connection: Connection, query: str, study: int) -> pd.DataFrame:
    cursor = connection.execute(query, (study,))
    return pd.DataFrame(map(tuple, cursor.fetchall()), columns=[column[0] for column in cursor.description])


def _mentions(wording: str, name: str) -> bool:
    return re.search(rf"(?<!\w){re.escape(name)}(?!\w)", wording, re.IGNORECASE) is not None
