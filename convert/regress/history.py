"""Every run's figures, in SQLite. A run goes in as one transaction."""

import contextlib
import json
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from convert.regress.summary import Summary
from targets.base.errors import InputError

HISTORY_VERSION = 1
_LOCK_TIMEOUT_S = 60
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS runs (id INTEGER PRIMARY KEY, suite TEXT NOT NULL, started TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS cases (
    run INTEGER NOT NULL REFERENCES runs, name TEXT NOT NULL, status TEXT NOT NULL, figures TEXT NOT NULL,
    PRIMARY KEY (name, run)
);
PRAGMA user_version = {HISTORY_VERSION};
COMMIT;
"""


@dataclass(frozen=True)
class Point:
    """One case in one run."""

    started: str
    status: str
    figures: dict[str, float]


@dataclass(frozen=True)
class History:
    path: Path

    def check(self) -> None:
        """Refuse, before the long work, a file that could not take the results."""
        with self._opened() as database:
            database.execute("SELECT suite, started, name, status, figures FROM runs, cases LIMIT 0")

    def add(self, summary: Summary) -> None:
        with self._opened() as database, database:
            run = database.execute("INSERT INTO runs VALUES (NULL, ?, ?)", (summary.suite, summary.started)).lastrowid
            rows = [(run, case.name, case.status, json.dumps(case.figures)) for case in summary.cases]
            database.executemany("INSERT INTO cases VALUES (?, ?, ?, ?)", rows)

    def trends(self, summary: Summary, length: int) -> dict[str, list[Point]]:
        """The latest runs of each case, oldest first."""
        query = """
            SELECT started, status, figures FROM cases JOIN runs ON runs.id = run
            WHERE name = ? AND suite = ? ORDER BY run DESC LIMIT ?
        """
        with self._opened() as database:
            rows = {case.name: database.execute(query, (case.name, summary.suite, length)) for case in summary.cases}
            return {
                name: [Point(started, status, json.loads(figures)) for started, status, figures in found][::-1]
                for name, found in rows.items()
            }

    @contextlib.contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with contextlib.closing(sqlite3.connect(self.path, timeout=_LOCK_TIMEOUT_S)) as database:
                version, tables = database.execute(
                    "SELECT user_version, (SELECT count(*) FROM sqlite_master) FROM pragma_user_version"
                ).fetchone()
                if not tables:
                    database.executescript(_SCHEMA)
                elif version != HISTORY_VERSION:
                    raise sqlite3.DatabaseError("it is from another release or another program")
                yield database
        except sqlite3.Error as error:
            raise InputError(f"Cannot use the history {self.path}: {error}. Name another with --history.") from error
