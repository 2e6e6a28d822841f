"""Runs functions in another process, so that a crash or a hang costs only the call that caused it."""

import ctypes
import multiprocessing
import os
import signal
import sys
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, Self, TypeVar, cast

Result = TypeVar("Result")
Reply = tuple[Any, str | None]  # A result, or the cause of a failure.

PR_SET_PDEATHSIG = 1


class Failure(Exception):
    """A call raised an exception, crashed, or ran out of time."""


def summary(error: BaseException) -> str:
    """The start of an exception's message, on one line."""
    return " ".join(f"{type(error).__name__}: {error}".split())[:300]


def _serve(connection: Connection) -> None:
    os.setsid()  # The processes that it starts can then be ended with it.
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)  # It ends with its parent, even if that is killed.
    while True:
        function = connection.recv()
        reply: Reply
        try:
            reply = (function(), None)
        except Exception as error:
            traceback.print_exc()
            reply = (None, summary(error))
        sys.stdout.flush()
        connection.send(reply)


class Worker:
    """One process serves call after call, as importing PyTorch takes seconds. A failed call may have spoilt its memory
    or its GPU context, so the next one gets a new process."""

    def __init__(self) -> None:
        self._running: tuple[BaseProcess, Connection] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    def call(self, function: Callable[[], Result], seconds: float) -> Result:
        if seconds <= 0:
            raise Failure("not run: the time limit has passed")
        process, connection = self._running or self._start()
        reply: Reply
        try:
            connection.send(function)
            reply = connection.recv() if connection.poll(seconds) else (None, f"no result after {seconds:.0f} s")
        except (EOFError, ConnectionError):
            process.join(5)
            code = process.exitcode or 0
            reply = (None, f"crashed: {signal.strsignal(-code) if code < 0 else f'exit status {code}'}")
        result, cause = reply
        if cause is not None:
            self._stop()
            raise Failure(cause)
        return cast(Result, result)

    def _start(self) -> tuple[BaseProcess, Connection]:
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        process = context.Process(target=_serve, args=(theirs,), daemon=True)
        process.start()
        theirs.close()
        self._running = (process, ours)
        return self._running

    def _stop(self) -> None:
        if self._running is None:
            return
        (process, connection), self._running = self._running, None
        assert process.pid is not None
        try:
            os.killpg(process.pid, signal.SIGKILL)
        except ProcessLookupError:  # It has ended, or has no group of its own yet.
            process.kill()
        process.join(10)
        connection.close()
