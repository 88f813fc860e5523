"""The one event loop on which users' `async` functions run, in a thread of its own.

Async clients and semaphores belong to the loop that first uses them, so trials must share one. A notebook's
own loop is left alone.
"""

import asyncio
import logging
import os
import threading
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any

import greenback

from evalkit.core.calling import LOOP_THREAD

MOST_THREADS = 10_000  # each trial may be waiting for several blocking calls
PATIENCE = 2  # seconds for the loop to answer before it counts as blocked

_loops: dict[int, asyncio.AbstractEventLoop] = {}  # by process, since a fork does not copy the thread
_choosing = threading.Lock()
_warned = threading.Event()


def wait_for(awaitable: Awaitable[Any]) -> Any:
    if threading.current_thread().name == LOOP_THREAD:
        return greenback.await_(awaitable)
    loop = _loop()
    future = asyncio.run_coroutine_threadsafe(_awaited(awaitable), loop)
    try:
        # A little at a time, since a thread can be abandoned only while it runs Python.
        while not wait([future], 0.25).done:
            if not (_warned.is_set() or _answers(loop)):
                _warn_of_blocking()
        return future.result()
    finally:
        if future.cancel() and not _answers(loop) and _loops.get(os.getpid()) is loop:
            _loops.pop(os.getpid(), None)  # it may never come back, and later trials must not wait for it


def in_thread(function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
    """From plain code on the loop: a blocking call, during which the loop's other tasks go on."""
    if not greenback.has_portal():  # a callback, which is part of no task
        return function(*arguments, **keywords)
    return greenback.await_(asyncio.to_thread(function, *arguments, **keywords))


def _loop() -> asyncio.AbstractEventLoop:
    with _choosing:
        if not (loop := _loops.get(os.getpid())):
            loop = _loops[os.getpid()] = asyncio.new_event_loop()
            loop.set_default_executor(ThreadPoolExecutor(MOST_THREADS))
            loop.set_task_factory(_task)
            threading.Thread(target=_run, args=(loop,), name=LOOP_THREAD, daemon=True).start()
        return loop


def _run(loop: asyncio.AbstractEventLoop) -> None:
    while True:
        with suppress(SystemExit, KeyboardInterrupt):  # the task that raised it has passed it on already
            loop.run_forever()


def _task(loop: asyncio.AbstractEventLoop, work: Coroutine[Any, Any, Any], **options: Any) -> Any:
    task = asyncio.Task(greenback.with_portal_run(_awaited, work), loop=loop, **options)
    task.add_done_callback(lambda _: work.close())  # it may have been cancelled before it began
    return task


async def _awaited(awaitable: Awaitable[Any]) -> Any:
    return await awaitable


def _answers(loop: asyncio.AbstractEventLoop) -> bool:
    answered = threading.Event()
    loop.call_soon_threadsafe(answered.set)
    return answered.wait(PATIENCE)


def _warn_of_blocking() -> None:
    with _choosing:
        if not _warned.is_set():
            _warned.set()
            logging.getLogger("evalkit").warning(
                "An `async` function is making a blocking call, which holds up the other trials. "
                "Await it instead, wrap it in asyncio.to_thread, or make the function a plain `def`."
            )
