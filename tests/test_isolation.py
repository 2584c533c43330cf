"""What becomes of a function that is called in a child process."""

import ctypes
import importlib
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from batchfc.util import secrets
from batchfc.util.isolation import ChildFailed, call

SECRET = "s3cr3t-w0rd"
JOBS = """
import os, re, sys, threading, time
from batchfc.errors import SourceError

class Refusal(SourceError):
    def __init__(self, message, rows):
        super().__init__(message)
        self.rows = rows

def refuse(text):
    raise Refusal(f"no login for {text}", [3])

def chatter(text):
    print(text, flush=True)
    os.write(2, text.encode() * 50_000)
    threading.Thread(target=time.sleep, args=[600]).start()
    return sys.orig_argv

def abort(text):
    os.write(2, f"giving up on {text}".encode())
    os.abort()

def hold_the_interpreter():
    open("started", "w").close()
    re.match("(a+)+b", "a" * 99)
"""


@pytest.fixture
def jobs(tmp_path, monkeypatch):
    (tmp_path / "jobs.py").write_text(JOBS)
    monkeypatch.syspath_prepend(tmp_path)
    secrets.remember(SECRET)
    yield importlib.import_module("jobs")
    del sys.modules["jobs"]


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_large_arguments_and_results_pass():
    assert call(bytes.upper, b"a" * 5_000_000, seconds=60) == b"A" * 5_000_000


def test_neither_the_command_line_nor_what_is_printed_gives_a_secret_away(jobs, capfd):
    command_line = call(jobs.chatter, SECRET, seconds=60)
    assert command_line[0] == sys.executable
    assert SECRET not in " ".join(command_line)
    assert capfd.readouterr() == ("", "")


def test_an_expected_error_is_raised_again_without_its_secret(jobs):
    with pytest.raises(jobs.Refusal, match=r"^no login for \*\*\*$") as caught:
        call(jobs.refuse, SECRET, seconds=60)
    assert caught.value.rows == [3]


def test_an_abort_is_reported_with_its_last_words(jobs):
    with pytest.raises(ChildFailed, match=r"crashed \(Abort.*giving up on \*\*\*$"):
        call(jobs.abort, SECRET, seconds=60)


@pytest.mark.parametrize(
    ("function", "argument", "cause"),
    [
        (ctypes.string_at, 0, "Segmentation fault"),
        (bytearray, 1 << 30, "ran out of memory"),
        (signal.raise_signal, signal.SIGKILL, "was killed"),
        (os._exit, 0, "exit status 0"),
        (int, "x", "failed: ValueError"),
    ],
)
def test_every_other_failure_is_one_kind_of_error(function, argument, cause):
    with pytest.raises(ChildFailed, match=cause):
        call(function, argument, seconds=60, max_bytes=200 << 20)


def test_a_deadline_ends_the_child():
    before = set(psutil.Process().children())
    with pytest.raises(ChildFailed, match="did not finish"):
        call(time.sleep, 600, seconds=0.3)
    assert set(psutil.Process().children()) <= before


def test_files_in_the_working_directory_are_not_taken_for_modules(tmp_path, monkeypatch):
    (tmp_path / "random.py").write_text("raise SystemExit(3)")
    monkeypatch.setattr(sys, "path", [folder for folder in sys.path if folder])
    monkeypatch.chdir(tmp_path)
    assert call(abs, -2, seconds=60) == 2


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux signals a parent's death")
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_the_child_dies_with_its_parent(jobs, tmp_path, number):
    # The script has no `__main__` guard, as a user's may not.
    script = "import jobs, batchfc.util.isolation\nbatchfc.util.isolation.call(jobs.hold_the_interpreter, seconds=60)"
    (tmp_path / "script.py").write_text(script)
    with subprocess.Popen([sys.executable, "script.py"], cwd=tmp_path) as parent:
        wait_until((tmp_path / "started").exists)
        (child,) = psutil.Process(parent.pid).children()
        parent.send_signal(number)

    def is_dead():
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(is_dead)
