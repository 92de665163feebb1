"""The file `judgements.sqlite`, and transactions on it."""

import sqlite3
import threading
from collections.abc import Container, Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from datetime import UTC, datetime
from pathlib import Path

from secondguess.errors import UserError
from secondguess.files.outputs import Origin
from secondguess.files.permissions import EVERYONE, OWNER, Readers, create_file, readers_of, restrict

FILE = "judgements.sqlite"
APPLICATION_ID = 0x326E6467
WAIT_SECONDS = 10.0

STUDIES = """
CREATE TABLE studies (
    id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE, created TEXT NOT NULL, design TEXT NOT NULL,
    release TEXT NOT NULL, invited INTEGER NOT NULL DEFAULT 0, withdrawn INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE conditions (
    study INTEGER NOT NULL REFERENCES studies ON DELETE CASCADE, number INTEGER NOT NULL,
    name TEXT NOT NULL, run TEXT NOT NULL, method TEXT NOT NULL, method_version INTEGER NOT NULL,
    model TEXT NOT NULL, revision TEXT NOT NULL, seed INTEGER NOT NULL,
    PRIMARY KEY (study, number)
);
CREATE TABLE texts (
    study INTEGER NOT NULL REFERENCES studies ON DELETE CASCADE, number INTEGER NOT NULL, row_key TEXT NOT NULL,
    text TEXT NOT NULL, text_pair TEXT NOT NULL, label TEXT NOT NULL,
    practice INTEGER NOT NULL, excluded INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (study, number)
);
CREATE TABLE maps (
    study INTEGER NOT NULL REFERENCES studies ON DELETE CASCADE, text INTEGER NOT NULL, condition INTEGER NOT NULL,
    prediction TEXT NOT NULL, shading TEXT NOT NULL, words TEXT NOT NULL, comprehensiveness REAL,
    PRIMARY KEY (study, text, condition)
);
CREATE TABLE raters (
    id INTEGER PRIMARY KEY AUTOINCREMENT, study INTEGER NOT NULL REFERENCES studies ON DELETE CASCADE,
    pseudonym TEXT NOT NULL, expertise TEXT NOT NULL, slot INTEGER, token_hash TEXT UNIQUE,
    base_url TEXT NOT NULL, invited TEXT NOT NULL, consented TEXT,
    UNIQUE (study, pseudonym)
);
CREATE TABLE turns (
    rater INTEGER NOT NULL REFERENCES raters ON DELETE CASCADE, position INTEGER NOT NULL,
    text INTEGER NOT NULL, condition INTEGER NOT NULL, right_condition INTEGER,
    PRIMARY KEY (rater, position)
);
CREATE TABLE answers (
    id INTEGER PRIMARY KEY AUTOINCREMENT, rater INTEGER NOT NULL, position INTEGER NOT NULL,
    rating INTEGER CHECK (rating BETWEEN 1 AND 5), comment TEXT NOT NULL, seconds REAL, time TEXT NOT NULL,
    FOREIGN KEY (rater, position) REFERENCES turns ON DELETE CASCADE
);
CREATE INDEX answers_of_turn ON answers (rater, position)
"""
MARKS = """
CREATE TABLE marks (
    row_key TEXT PRIMARY KEY, verdict TEXT NOT NULL CHECK (verdict IN ('right_label', 'wrong_label', 'ambiguous')),
    label TEXT CHECK ((label IS NOT NULL) = (verdict = 'wrong_label')), note TEXT NOT NULL, time TEXT NOT NULL
)
"""
PINS = """
CREATE TABLE pins (
    id INTEGER PRIMARY KEY AUTOINCREMENT, position INTEGER NOT NULL, caption TEXT NOT NULL, exhibit TEXT NOT NULL,
    runs TEXT NOT NULL, study TEXT, view TEXT NOT NULL, time TEXT NOT NULL
)
"""
HYPOTHESES = """
CREATE TABLE hypotheses (
    id INTEGER PRIMARY KEY AUTOINCREMENT, run TEXT NOT NULL, data TEXT NOT NULL, conditions TEXT NOT NULL,
    encoder TEXT, embedding TEXT, time TEXT NOT NULL
)
"""
BATCHES = """
CREATE TABLE batches (
    id INTEGER PRIMARY KEY AUTOINCREMENT, lineage TEXT NOT NULL, gate TEXT NOT NULL, kind TEXT NOT NULL,
    name TEXT NOT NULL, digest TEXT NOT NULL, figures TEXT NOT NULL, time TEXT NOT NULL
)
"""
SUITE = """
CREATE TABLE suite (
    id INTEGER PRIMARY KEY AUTOINCREMENT, text TEXT NOT NULL, text_pair TEXT NOT NULL, label TEXT NOT NULL,
    classes TEXT NOT NULL, time TEXT NOT NULL, UNIQUE (text, text_pair, classes)
)
"""
MIGRATIONS = (STUDIES, MARKS, PINS, HYPOTHESES, BATCHES, SUITE)
"""What each format adds to the one before."""
FORMAT_VERSION = len(MIGRATIONS)

_turn = threading.RLock()
"""Threads queue here, since SQLite's own waiting is by sleeping, and can starve one of them."""


class StorageError(UserError):
    """The file could not be read or written, and nothing in it has changed."""


class Database:
    """It keeps a rollback journal, not a write-ahead log, so that the one file holds all that is committed."""

    def __init__(self, workspace: Path, *, read_only: bool = False) -> None:
        self.path, self._read_only = workspace / FILE, read_only
        self._readers: Readers | None = None

    def for_readers(self, readers: Readers) -> "Database":
        """For storing what only they may read: its first write closes the file to all others."""
        limited = Database(self.path.parent, read_only=self._read_only)
        limited._readers = readers
        return limited

    @property
    def origin(self) -> Origin:
        return Origin((self.path,), readers_of(self.path) if self.path.exists() else EVERYONE, "the judgements")

    def stamp(self) -> tuple[int, bytes] | None:
        """Changes with every commit, by the counter in the file's header."""
        try:
            # Closing a file drops this process's locks on it, so no transaction may be open.
            with _turn, self.path.open("rb") as file:
                return self.path.stat().st_ino, file.read(28)
        except OSError:
            return None

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """One consistent view. A workspace with no judgements reads as empty, and gains no file."""
        with self._transaction("BEGIN", self.path if self.path.exists() else None) as connection:
            version = self._version(connection)
            with self._transaction("BEGIN", None) if version == 0 else nullcontext(connection) as readable:
                if version == 0:
                    _migrate(readable, 0)
                else:  # Reading must not change the file, which may be read-only.
                    for table in MIGRATIONS[version:]:
                        readable.execute(table.replace("TABLE", "TEMP TABLE"))
                yield readable

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """All is on the disk when the block ends, or else nothing is."""
        if self._read_only:
            raise StorageError("This dashboard is read-only, so it stores nothing.")
        self._restrict()
        with self._transaction("BEGIN IMMEDIATE", self.path) as connection:
            if (version := self._version(connection)) < FORMAT_VERSION:
                _migrate(connection, version)
            yield connection

    def compact(self) -> None:
        """Write the file anew, so that no stray copy of what was purged stays in it."""
        try:
            with self._transaction(None, self.path) as connection:
                connection.execute("VACUUM")
        except StorageError as error:
            raise StorageError(
                f"It is erased, but {self.path} could not be rewritten, and may hold traces of it."
            ) from error

    def _restrict(self) -> None:
        """SQLite takes an empty file for a new database, and gives its journal the same mode."""
        try:
            with _turn:
                if not self.path.exists():
                    with suppress(FileExistsError):
                        create_file(self.path, self._readers or OWNER)
                restrict(self.path, self._readers or EVERYONE)
        except OSError as error:
            raise StorageError(
                f"Cannot use {self.path}: {error.strerror}. Nothing in it was changed. Check the free disk space and "
                "the permissions. Only its owner can store texts in it that its other readers may not see."
            ) from error

    @contextmanager
    def _transaction(self, begin: str | None, path: Path | None) -> Iterator[sqlite3.Connection]:
        try:
            with _turn, closing(sqlite3.connect(path or ":memory:", WAIT_SECONDS, isolation_level=None)) as connection:
                connection.row_factory = sqlite3.Row
                # secure_delete overwrites what is purged, which would otherwise stay in the file's free pages.
                for setting in (
                    "foreign_keys = ON",
                    "synchronous = EXTRA",
                    "secure_delete = ON",
                    "temp_store = MEMORY",
                ):
                    connection.execute(f"PRAGMA {setting}")
                if begin:
                    connection.execute(begin)
                yield connection
                connection.commit()
        except sqlite3.DatabaseError as error:
            raise StorageError(
                f"Cannot use {self.path}: {error}. Nothing in it was changed. Check the free disk space and the "
                "permissions, and that no other program has it open. If it is damaged, restore a copy."
            ) from error

    def _version(self, connection: sqlite3.Connection) -> int:
        """0 for a new file."""
        owner, version = (
            connection.execute(f"PRAGMA {name}").fetchone()[0] for name in ("application_id", "user_version")
        )
        if owner != APPLICATION_ID and connection.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
            raise StorageError(f"{self.path} is some other program's database.", "Move it, or use another {workspace}.")
        if version > FORMAT_VERSION:
            raise StorageError(
                f"{self.path} has format {version}, and this secondguess reads formats up to {FORMAT_VERSION}. "
                "Upgrade secondguess."
            )
        return version


def insert(connection: sqlite3.Connection, table: str, **values: object) -> int:
    """The table and the columns are names from our own code. It gives the new row's id."""
    statement = f"INSERT INTO {table} ({', '.join(values)}) VALUES ({', '.join('?' * len(values))})"
    return connection.execute(statement, tuple(values.values())).lastrowid or 0


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def _migrate(connection: sqlite3.Connection, version: int) -> None:
    # Not executescript, which would commit halfway.
    stamps = f"PRAGMA application_id = {APPLICATION_ID}", f"PRAGMA user_version = {FORMAT_VERSION}"
    for statement in (*";".join(MIGRATIONS[version:]).split(";"), *stamps):
        connection.execute(statement)


def studies_of_runs(database: Database, runs: Container[str]) -> list[str]:
    """The names of the studies that have a condition from one of these runs, newest first."""
    with database.reading() as connection:
        query = "SELECT studies.name, run FROM studies JOIN conditions ON study = studies.id ORDER BY studies.id DESC"
        return list(dict.fromkeys(name for name, run in connection.execute(query) if run in runs))
