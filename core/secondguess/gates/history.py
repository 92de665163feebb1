"""The batches that gates have scored, and the labelled samples that they were tested on, kept in the workspace."""

import json
import os
from typing import Any, Literal, NamedTuple

import pandas as pd

from secondguess.files.writing import strict_json
from secondguess.gates.reasons import REASONS
from secondguess.store.database import FILE, Database, StorageError, insert, now
from secondguess.store.workspace import ENVIRONMENT_VARIABLE, Folder, Workspace

Kind = Literal["scored", "labelled"]


class GateName(NamedTuple):
    lineage: str
    name: str


class Entry(NamedTuple):
    id: int
    gate: GateName
    kind: Kind
    name: str
    """That of the file."""
    time: str
    found: dict[str, Any]
    """What `score` or `confirm` said of it."""


def history_in(workspace: Folder) -> Database | None:
    """A folder that is no workspace yet, and was not named as one, is left as it is."""
    space = Workspace(workspace)
    is_named = workspace is not None or bool(os.environ.get(ENVIRONMENT_VARIABLE))
    return Database(space.root) if is_named or space.runs_folder.is_dir() or (space.root / FILE).exists() else None


def note_batch(
    database: Database, gate: GateName, kind: Kind, name: str, digest: str, found: dict[str, Any]
) -> list[str]:
    """The same file replaces its earlier entry. It gives a warning if it cannot be stored."""
    try:
        with database.writing() as connection:
            key = {"lineage": gate.lineage, "kind": kind, "digest": digest}
            connection.execute("DELETE FROM batches WHERE (lineage, kind, digest) = (:lineage, :kind, :digest)", key)
            figures = json.dumps(strict_json(found))
            insert(connection, "batches", **key, gate=gate.name, name=name, figures=figures, time=now())
    except StorageError as error:
        return [f"This batch is not in the gate's history. {error}"]
    return []


def entries(database: Database) -> list[Entry]:
    """Oldest first."""
    with database.reading() as connection:
        rows = connection.execute("SELECT * FROM batches ORDER BY id").fetchall()
    return [
        Entry(
            row["id"],
            GateName(row["lineage"], row["gate"]),
            row["kind"],
            row["name"],
            row["time"],
            json.loads(row["figures"]),
        )
        for row in rows
    ]


def forget(database: Database, ids: list[int]) -> None:
    with database.writing() as connection:
        connection.executemany("DELETE FROM batches WHERE id = ?", [(one,) for one in ids])


def history_table(history: list[Entry]) -> pd.DataFrame:
    """A line for each entry. The `risk` is among the accepted rows: estimated, or measured on a labelled sample."""
    lines = []
    for one in history:
        found = one.found
        line = {"id": one.id, "name": one.name, "time": one.time, "kind": one.kind, "rows": found["rows"]}
        line |= {"promised": found["risk_bound"], "accepted": found["coverage"]}
        if one.kind == "labelled":
            low, high = found["risk_interval"]
            line |= {"accuracy": found["accuracy"], "risk": found["risk"], "low": low, "high": high}
            line["in_doubt"] = found["outcome"] != "confirmed"
        else:
            if accepted := found["estimated_accuracy_accepted_interval"]:
                line |= {
                    "risk": 1 - found["estimated_accuracy_accepted"],
                    "low": 1 - accepted[1],
                    "high": 1 - accepted[0],
                }
            line |= {"accuracy": found["estimated_accuracy"], "in_doubt": found["in_doubt"]}
            line |= {reason: rows / found["rows"] for reason, rows in found["reasons"].items()}
        lines.append(line)
    shares = ["promised", "accuracy", "risk", "low", "high", "accepted", *REASONS]
    table = pd.DataFrame(lines, columns=["id", "name", "time", "kind", "rows", "in_doubt", *shares])
    return table.astype(dict.fromkeys(shares, float))
