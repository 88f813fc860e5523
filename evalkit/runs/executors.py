"""Where trials run: this process's threads, or a cluster."""

import logging
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from evalkit.runs.trial import TrialSpec, cancel

logger = logging.getLogger("evalkit")
DEFAULT_CONCURRENCY = 8
# Open files: a trial's sandbox, verifier, proxy and connections, and the rest of the process.
FILES_PER_TRIAL, FILES_SPARE = 14, 128


class Workers(NamedTuple):
    executor: Executor
    width: int  # trials at once
    room: int  # trials that may be submitted. A queue keeps the workers busy while the driver writes


@contextmanager
def workers_for(
    specs: Sequence[TrialSpec], concurrency: int | None, scheduler: Any = None
) -> Iterator[Workers]:
    """The workers for one run's trials. Leaving the block ends those under way."""
    if scheduler is not None:
        from evalkit.runs.cluster import cluster_executor

        tasks = [spec.task for spec in specs]
        with cluster_executor(scheduler, tasks, specs[0].model, specs[0].run_id) as (executor, threads):
            width = concurrency or threads
            # With threads to spare, a cluster would start a queued trial at once.
            yield Workers(executor, width, width if width < threads else 2 * width)
        return
    width = _within_file_limit(concurrency or DEFAULT_CONCURRENCY)
    pool = ThreadPoolExecutor(width, "trial")
    try:
        yield Workers(pool, width, 2 * width)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        if specs:
            cancel(specs[0].run_id)


def _within_file_limit(concurrency: int) -> int:
    """Raise the limit on open files to what so many trials need, or else run fewer."""
    import resource

    needed = FILES_SPARE + FILES_PER_TRIAL * concurrency
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY or soft >= needed:
        return concurrency
    allowed = needed if hard == resource.RLIM_INFINITY else min(needed, hard)
    with suppress(ValueError):  # macOS has a lower ceiling than it reports
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
        soft = allowed
    fitting = max(1, (soft - FILES_SPARE) // FILES_PER_TRIAL)
    if fitting < concurrency:
        logger.warning(
            f"Running {fitting:,} trials at once, not {concurrency:,}: only {soft:,} files may be open. "
            f"Raise the hard limit (ulimit -Hn) to {needed:,}."
        )
    return fitting
