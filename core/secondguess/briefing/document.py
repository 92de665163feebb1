"""The report: a page in plain words, and then the detail, in one HTML file."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from secondguess.analysis.base_run import BaseRun
from secondguess.briefing.options import NO_RUN, ReportOptions
from secondguess.briefing.summary import Summary
from secondguess.checks import findings
from secondguess.checks.earlier import analysed_at, predecessor
from secondguess.checks.options import CheckOptions
from secondguess.checks.result import Check
from secondguess.errors import OptionError, UserError
from secondguess.files.outputs import Origin, Output
from secondguess.files.writing import require_file_name
from secondguess.phrasing import count
from secondguess.reporting.pages import render
from secondguess.reporting.presenters import Chapter, Part
from secondguess.reporting.report import appendix
from secondguess.store.database import Database
from secondguess.store.workspace import Workspace
from secondguess.version import __version__


class Report:
    """Each set of rows gets a page on its latest run. `against` is the run before, `NO_RUN`, or None to find it."""

    def __init__(
        self,
        runs: Sequence[BaseRun],
        workspace: Workspace,
        options: ReportOptions,
        against: BaseRun | str | None = None,
    ) -> None:
        self.runs, self._workspace, self._options = runs, workspace, options
        self._database = Database(workspace.root, read_only=True)
        old = against if isinstance(against, BaseRun) else None
        candidates = [run for run in runs if not (old and run.folder.samefile(old.folder))]
        latest = {run.record.data.hash: run for run in sorted(candidates, key=analysed_at)}
        if old and len(latest) != 1:
            raise OptionError(
                "against", "takes the run that came before, and the report must be of one other on its rows."
            )
        self.summaries = [
            Summary(
                run, risk=options.risk, texts=options.texts, check=None if against == NO_RUN else self._check(run, old)
            )
            for run in latest.values()
        ]

    @property
    def origin(self) -> Origin:
        earlier = [one.check.old for one in self.summaries if one.check]
        return Origin.of_all([self._database.origin, *(run.origin for run in (*self.runs, *earlier))])

    def output(self, out: str | Path, *, force: bool) -> Output:
        require_file_name(Path(out).expanduser(), (".html", ".htm"), "an .html")
        return Output(out, "report", self.origin, force=force)

    def html(self, *, orphans: bool = False) -> str:
        options, names, chapters = self._options, [run.name for run in self.runs], list[Chapter]()
        if options.appendix:
            chapters = [self._changes(one.check) for one in self.summaries if one.check]
            chapters += appendix(
                self.runs, self._workspace, texts=options.texts, failures=options.failures, orphans=orphans
            )
        subtitle = f"Written on {datetime.now(UTC):%Y-%m-%d} by secondguess {__version__}."
        return render(
            "report",
            title=options.title
            or f"Findings on {', '.join(names) if 0 < len(names) < 4 else count(len(names), 'run')}",
            subtitle=subtitle if options.texts else f"{subtitle} The texts are left out.",
            summaries=[one.html() for one in self.summaries],
            chapters=chapters,
            has_charts=options.appendix,
        )

    def _check(self, run: BaseRun, old: BaseRun | None) -> Check | None:
        options = CheckOptions(risk=self._options.risk)
        if old:
            return Check(run, old, options, self._database)
        with suppress(UserError):  # Nobody asked for a comparison that cannot be made.
            if found := predecessor(run, self.runs) or predecessor(run, self._stored_runs()):
                return Check(run, found, options, self._database)
        return None

    def _stored_runs(self) -> list[BaseRun]:
        found = []
        for name in self._workspace.names():
            with suppress(UserError):
                found.append(BaseRun(self._workspace.folder(name)))
        return found

    def _changes(self, found: Check) -> Chapter:
        texts = self._options.texts
        told = [findings.verdict(found, texts=texts), findings.pairing(found)]
        part = Part(sentences=told, warnings=findings.notes(found), tables=[findings.table(found, texts=texts)])
        return Chapter(f"From {found.old.name} to {found.new.name}", [part])
