"""Calls a function in a process of its own, so that a hang, a crash or a huge allocation cannot end the run.

The child is a fresh interpreter: a fork would inherit locks and open connections, and multiprocessing's spawn would
run the user's script again. Every child imports this module, so it imports nothing slow.
"""

import ctypes
import os
import pickle
import resource
import signal
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from batchfc.errors import BatchfcError

from . import secrets
from .wording import duration

CHILD_PROGRAM = "import sys; from batchfc.util.isolation import _answer; _answer(*map(int, sys.argv[1:]))"
MAX_STDERR_CHARACTERS = 300
# From <linux/prctl.h>.
PR_SET_PDEATHSIG = 1
T = TypeVar("T")


class ChildFailed(BatchfcError):
    """The function ran out of time or memory, or crashed. The message follows a subject: f"the query {error}"."""


class _Raised(NamedTuple):
    """An error on its way to the parent. Pickle cannot rebuild one whose constructor takes more than a message."""

    kind: type[BatchfcError]
    message: str
    attributes: dict[str, Any]

    def rebuilt(self) -> BatchfcError:
        error = self.kind.__new__(self.kind, secrets.scrub(self.message))
        vars(error).update(self.attributes)
        return error


def call(function: Callable[..., T], *arguments: Any, seconds: float, max_bytes: int | None = None) -> T:
    """What `function(*arguments)` returns. A BatchfcError is raised again here, and any other failure is ChildFailed.

    The function must be at the top level of a module, whose imports the child pays for. `max_bytes` bounds all the
    memory that the child allocates.
    """
    # The job goes by stdin, as anyone on the machine can read a command line.
    job = pickle.dumps((function, arguments))
    try:
        outcome = _run_child(job, seconds, max_bytes)
    except subprocess.TimeoutExpired:
        raise ChildFailed(f"did not finish within {duration(seconds)}") from None
    except OSError as error:
        raise ChildFailed(f"could not be started: {error}") from None
    if isinstance(outcome, _Raised):
        raise outcome.rebuilt()
    return outcome


def _run_child(job: bytes, seconds: float, max_bytes: int | None) -> Any:
    """The `_outcome` of the job."""
    # A backtrace from a Rust library would crowd the cause out of the child's last words.
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "RUST_BACKTRACE": "0"}
    # The answer has a file of its own, so nothing that the child prints can get into it.
    with tempfile.TemporaryFile() as answer:
        settings = [answer.fileno(), os.getpid(), max_bytes or 0]
        child = subprocess.run(
            [sys.executable, "-P", "-c", CHILD_PROGRAM, *map(str, settings)],
            input=job,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            pass_fds=[answer.fileno()],
            env=environment,
            timeout=seconds,
        )
        if child.returncode or not os.fstat(answer.fileno()).st_size:
            raise ChildFailed(_cause_of_death(child.returncode, child.stderr))
        answer.seek(0)
        return pickle.load(answer)


def _cause_of_death(status: int, stderr: bytes) -> str:
    if status == -signal.SIGKILL:
        return "was killed, probably for lack of memory"
    how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
    # Scrubbed before it is cut, or half a secret could be left.
    printed = secrets.scrub(stderr.decode(errors="replace"))
    last_words = " ".join(printed.split())[-MAX_STDERR_CHARACTERS:]
    return f"crashed ({how}): {last_words}" if last_words else f"crashed ({how})"


def _answer(descriptor: int, parent: int, max_bytes: int) -> None:
    """The child's whole life."""
    _die_with(parent)
    # A core file would hold the job's secrets.
    _lower_limit(resource.RLIMIT_CORE, 0)
    if max_bytes:
        # Not RLIMIT_AS, which also counts address space that is reserved and never used.
        _lower_limit(resource.RLIMIT_DATA, max_bytes)
    with open(descriptor, "wb") as answer:
        pickle.dump(_outcome(), answer, pickle.HIGHEST_PROTOCOL)
    # A thread that the function left behind must not hold up the answer.
    os._exit(0)


def _outcome() -> Any:
    """What the job on stdin returns, or a _Raised."""
    try:
        function, arguments = pickle.load(sys.stdin.buffer)
        return function(*arguments)
    except BatchfcError as error:
        return _Raised(type(error), str(error), vars(error))
    except MemoryError:
        return _Raised(ChildFailed, "ran out of memory", {})
    except BaseException as error:
        # A panic in a Rust library is no Exception.
        cause = traceback.format_exception_only(error)[0].strip()
        return _Raised(ChildFailed, f"failed: {cause}", {})


def _die_with(parent: int) -> None:
    """Has the kernel kill the child when its parent ends. A thread could not, while compiled code holds the GIL."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        os._exit(1)


def _lower_limit(kind: int, limit: int) -> None:
    soft, hard = resource.getrlimit(kind)
    if soft == resource.RLIM_INFINITY or limit < soft:
        resource.setrlimit(kind, (limit, hard))
