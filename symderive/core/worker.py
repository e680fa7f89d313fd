"""A second process for work that may never end, such as SymPy's `integrate` and `solve`.

Only a process can be stopped inside a long library call. It is started by `subprocess`, so it
needs no fork, no signal handler and no main guard.
"""

from __future__ import annotations

import atexit
import faulthandler
import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any, TypeVar

from symderive.core.errors import SymderiveError

Result = TypeVar("Result")

_START_SECONDS = 60.0
_GRACE_SECONDS = 2.0
_BOOT = "import sys; sys.path[:] = sys.argv[1:]; from symderive.core.worker import serve; serve()"


class OutOfTime(SymderiveError):
    """The work gave no answer: it passed its time limit, or its process died."""


def _relay(stream: IO[bytes], messages: queue.SimpleQueue[Any], at_end: Callable[[], Any]) -> None:
    with stream, suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            messages.put(pickle.load(stream))
    at_end()


def _send(stream: IO[bytes], message: bytes) -> None:
    pickle.dump(message, stream)
    stream.flush()


class _Worker:
    def __init__(self) -> None:
        self.owner = os.getpid()
        # In a session of its own it misses Ctrl-C, and the parent alone decides when it stops.
        self.process = subprocess.Popen(
            [sys.executable, "-c", _BOOT, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        assert self.process.stdin is not None
        self.jobs = self.process.stdin
        self.replies: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        relayed = (self.process.stdout, self.replies, lambda: self.replies.put(None))
        threading.Thread(target=_relay, args=relayed, daemon=True).start()

    def ask(self, job: bytes, seconds: float) -> bytes:
        with suppress(OSError):  # A dead worker is reported by its silence.
            _send(self.jobs, job)
        # An empty reply says that the job is loaded, so start-up and imports are not counted.
        return self.reply(_START_SECONDS) or self.reply(seconds)

    def reply(self, seconds: float) -> bytes:
        try:
            message = self.replies.get(timeout=seconds)
        except queue.Empty:
            raise OutOfTime(f"There was no answer within {seconds:g} s.") from None
        if message is None:
            raise OutOfTime("The worker process ended without an answer.")
        return message

    def stop(self) -> None:
        if self.owner == os.getpid():
            self.process.kill()
            self.process.wait()
            with suppress(OSError):
                self.jobs.close()


_lock = threading.Lock()
_idle: list[_Worker] = []


def _take() -> _Worker:
    with _lock:
        while _idle:
            worker = _idle.pop()
            if worker.owner == os.getpid() and worker.process.poll() is None:
                return worker
            worker.stop()
    return _Worker()


@atexit.register
def _stop_all() -> None:
    while _idle:
        _idle.pop().stop()


def run(function: Callable[..., Result], *args: Any, seconds: float) -> Result:
    """``function(*args)`` in the worker, or `OutOfTime`. An error there is raised here.

    The function must be importable, and its arguments and result must pickle.
    """
    job = pickle.dumps((function, args, seconds))
    worker = _take()
    try:
        reply = worker.ask(job, seconds)
    except BaseException:
        worker.stop()
        raise
    with _lock:
        _idle.append(worker)
    failed, outcome = pickle.loads(reply)
    if failed:
        raise outcome
    return outcome


def serve() -> None:
    """The worker's loop. It ends when the parent's end of the pipe closes, even in mid-job."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    jobs: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    relayed = (sys.stdin.buffer, jobs, lambda: os._exit(0))
    threading.Thread(target=_relay, args=relayed, daemon=True).start()
    while True:
        job = jobs.get()
        try:
            function, args, seconds = pickle.loads(job)
            _send(replies, b"")
            # This watchdog needs no interpreter lock, so it also ends an orphan stuck in C.
            faulthandler.dump_traceback_later(seconds + _GRACE_SECONDS, exit=True)
            reply = pickle.dumps((False, function(*args)))
        except Exception as error:
            reply = pickle.dumps((True, error))
        faulthandler.cancel_dump_traceback_later()
        _send(replies, reply)
