"""Calling the user's code in a way that lets a trial go on without it, should it never return."""

import ctypes
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context
from typing import Any


class Background(Future[Any]):
    """The result of a function that runs in a thread of its own, which no exit waits for."""

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        super().__init__()
        self.set_running_or_notify_cancel()
        self._ending = threading.Lock()
        self._thread = threading.Thread(
            target=copy_context().run, args=(self._run, function, arguments), daemon=True
        )
        self._thread.start()

    def abandon(self) -> None:
        with self._ending:  # a thread that has ended may have passed its number on
            if not self.done():
                interrupt(self._thread)

    def _run(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        try:
            result = function(*arguments)
        except BaseException as error:
            with self._ending:
                self.set_exception(error)
        else:
            with self._ending:
                self.set_result(result)


def interrupt(thread: threading.Thread) -> None:
    """Raise SystemExit in a thread once it next runs Python, so that no endless loop slows the run."""
    ctypes.pythonapi.PyThreadState_SetAsyncExc(
        ctypes.c_ulong(thread.ident or 0), ctypes.py_object(SystemExit)
    )
