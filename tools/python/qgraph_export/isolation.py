"""Runs native code that may crash in a process of its own. Needs only the standard library."""

import ctypes
import os
import resource
import shutil
import signal
import sys
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from .errors import UserError, debugging, summarize

SCRATCH_PREFIX = ".quant-export-"
_PR_SET_PDEATHSIG = 1
_SMALL_JOB_SECONDS = 20


class CrashError(UserError):
    """A child process was ended by a signal."""


def isolated(work: Callable[[], bytes], seconds: int) -> bytes:
    """Returns what `work` returns in a copy of this process, on one thread and in that time."""
    with tempfile.TemporaryFile() as reply:
        child = _fork()
        if child == 0:
            status = 1
            try:
                signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
                if not debugging():
                    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
                try:
                    data, status = work(), 0
                except Exception as error:
                    message = str(error) if isinstance(error, UserError) else summarize(error)
                    data = message.encode()
                reply.write(data)
                reply.flush()
                os._exit(status)
            finally:
                os._exit(2)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        reply.seek(0)
        if status < 0:
            raise CrashError(_describe_signal(-status))
        if status:
            raise UserError(reply.read().decode() or "cannot write a temporary file")
        return reply.read()


def succeeds(work: Callable[..., object], *arguments: object) -> bool:
    """Whether a small job ends without an error or a crash."""

    def quietly() -> bytes:
        work(*arguments)
        return b""

    try:
        isolated(quietly, _SMALL_JOB_SECONDS)
    except UserError:
        return False
    return True


def supervise(outputs: Iterable[Path]) -> None:
    """Returns in a child. This process exits with its status, or with an error if it crashes."""
    awaited = {signal.SIGCHLD, signal.SIGHUP, signal.SIGINT, signal.SIGTERM}
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    child = _fork()
    if child == 0:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, awaited)
        return
    while not (ended := os.waitpid(child, os.WNOHANG))[0]:
        event = signal.sigwaitinfo(awaited)
        # A terminal interrupts both processes itself.
        if event.si_signo != signal.SIGCHLD and (event.si_pid or event.si_signo != signal.SIGINT):
            os.kill(child, event.si_signo)
    status = os.waitstatus_to_exitcode(ended[1])
    if status >= 0:
        sys.exit(status)
    for folder in {Path(tempfile.gettempdir()), *(path.resolve().parent for path in outputs)}:
        for scratch in folder.glob(f"{SCRATCH_PREFIX}{child}-*"):
            shutil.rmtree(scratch, ignore_errors=True)
    if -status in awaited:
        sys.exit(128 - status)
    raise CrashError(
        f"the model's code or a library {_describe_signal(-status)} "
        "(PYTHONFAULTHANDLER=1 shows where)"
    )


def _fork() -> int:
    sys.stdout.flush()
    sys.stderr.flush()
    child = os.fork()
    if child == 0:
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        if not debugging():
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    return child


def _describe_signal(number: int) -> str:
    if number == signal.SIGKILL:
        return "was killed, perhaps for lack of memory"
    if number == signal.SIGVTALRM:
        return "does not finish"
    return f"crashed with {signal.Signals(number).name}"
