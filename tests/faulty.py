"""Running a command in a process that dies, or whose disk fails, at a chosen change to the workspace."""

import errno
import multiprocessing
import os
import resource
import signal
import sys
import tempfile
from pathlib import Path

CHANGES = {"os.rename", "os.mkdir", "os.remove", "os.rmdir", "sqlite3.connect", "shutil.rmtree"}
PRELOADED = [
    "secondguess.cli",
    "secondguess.run",
    "secondguess.tour",
    "secondguess.training.fine_tuning",
    "secondguess.estimators.sparse.atoms_compiled",
    "transformers.models.bert.modeling_bert",
    "transformers.models.auto.modeling_auto",
    "transformers.models.auto.tokenization_auto",
    "scipy.optimize",
    "tests.faulty",
]

context = multiprocessing.get_context("forkserver")
context.set_forkserver_preload(PRELOADED)


class Command:
    """`fault` is `kill`, `full` or `read-only`, and strikes at the change numbered `at`. `small` caps each file."""

    def __init__(self, folder, *arguments, fault=None, at=0):
        self._changes, self._log = context.Value("i", 0, lock=False), tempfile.NamedTemporaryFile()  # noqa: SIM115
        given = str(folder), [*map(str, arguments)], fault, at, self._changes, self._log.name
        self._process = context.Process(target=_run, args=given)
        self._process.start()

    def wait(self):
        self._process.join()
        with self._log:
            self.status, self.changes, self.log = (
                self._process.exitcode,
                self._changes.value,
                Path(self._log.name).read_text(),
            )
        return self


def _run(folder, arguments, fault, at, changes, log):
    from secondguess.cli import main

    def watch(event, details):
        writes = event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR)
        if (writes or event in CHANGES) and str(details[0]).startswith(folder):
            changes.value += 1
            if fault == "kill" and changes.value > at:
                os.kill(os.getpid(), signal.SIGKILL)
            if fault == "read-only" or (fault == "full" and changes.value > at and (writes or event == "os.mkdir")):
                number = errno.EROFS if fault == "read-only" else errno.ENOSPC
                raise OSError(number, os.strerror(number), str(details[0]))

    os.environ["SECONDGUESS_WORKSPACE"], sys.argv = (
        folder,
        ["secondguess", *(a.replace("{}", folder) for a in arguments)],
    )
    descriptor = os.open(log, os.O_WRONLY)
    os.dup2(descriptor, 1)
    os.dup2(descriptor, 2)
    if fault == "small":  # The system itself then refuses the writes, also those of compiled code.
        resource.setrlimit(resource.RLIMIT_FSIZE, (at, at))
    sys.addaudithook(watch)
    main()
