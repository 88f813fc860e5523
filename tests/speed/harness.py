"""Times a feature through one surface at one size.

A feature's command and call are templates. `{n}` is the size and `{out}` a new path. Any other name is an
input: what another feature `makes`, or else a function of the size in inputs.py. Inputs are never timed.
"""

import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from itertools import count
from multiprocessing import get_context
from pathlib import Path
from string import Formatter

from jupyter_client.manager import start_new_kernel

from tests.speed import inputs

SURFACES = CLI, PYTHON, NOTEBOOK = "CLI", "Python", "Notebook"
REPEAT_BELOW = 0.3  # seconds; a quicker figure is the median of three
IMPORTS = "import evalkit as ek, evalkit.harbor, evalkit.judges, evalkit.langsmith, evalkit.views"
FEATURES = {}
_numbers = count()


@dataclass(eq=False)
class Feature:
    name: str
    sizes: tuple  # small, usual and large; or the usual alone
    unit: str
    cli: str | None = None
    python: str | None = None  # also the notebook's cell
    setup: str = ""  # runs before each call, untimed
    peer: "Feature | None" = None  # has a command or a call, and is timed at its own `sizes`
    cli_only: tuple = ()  # sizes that take too long to time three times
    untimed: tuple = ()  # sizes that take too long to time at all
    makes: str | None = None  # the name under which others read the command's {out}
    check: Callable | None = None  # of {out} and the size; raises if the work was not done

    def has(self, surface):
        return bool(self.cli if surface == CLI else self.python)

    def is_timed(self, surface, size):
        return size not in self.untimed and (surface == CLI or size not in self.cli_only)


@dataclass
class Timing:
    seconds: float
    megabytes: float | None  # a process's peak memory
    out: Path


def feature(*arguments, **keywords):
    declared = Feature(*arguments, **keywords)
    FEATURES[declared.name] = declared


@cache
def measure(feature, surface, size):
    if surface != CLI:
        _warm_up(feature, surface)
    first = once(feature, surface, size)
    if first.seconds < REPEAT_BELOW:
        again = [once(feature, surface, size).seconds for _ in range(2)]
        first.seconds = statistics.median([first.seconds, *again])
    return first


@cache
def _warm_up(feature, surface):
    """Pays for the imports that the call makes on first use."""
    once(feature, surface, feature.sizes[0])


def once(feature, surface, size):
    out, megabytes = Path(f"out-{next(_numbers)}"), None
    if surface == CLI:
        seconds, megabytes = shell(fill(feature.cli, size, out))
    else:
        run = _kernel() if surface == NOTEBOOK else _interpreter(for_peers=feature.name not in FEATURES)
        run(fill(feature.setup, size, out))
        seconds = run(fill(feature.python, size, out))
    if feature.check:
        feature.check(out, size)
    return Timing(seconds, megabytes, out)


def fill(template, size, out=None):
    makers = {each.makes: each for each in FEATURES.values()}
    makers |= {each.peer.makes: each.peer for each in FEATURES.values() if each.peer}
    values = {"n": size, "out": out}
    for _, name, _, _ in Formatter().parse(template):
        if name and name not in values:
            values[name] = (
                measure(makers[name], CLI, size).out if name in makers else getattr(inputs, name)(size)
            )
    return template.format(**values)


def shell(command):
    """The seconds and peak megabytes of a whole command, which must succeed."""
    # GNU time, because a child started from here would inherit this process's peak memory.
    timed = [shutil.which("time"), "--format=%M", "--output=peak", "sh", "-c", command]
    with Path("printed").open("w") as printed:
        began = time.perf_counter()
        done = subprocess.run(timed, stdin=subprocess.DEVNULL, stdout=printed, stderr=printed)
        seconds = time.perf_counter() - began
    if done.returncode:
        raise RuntimeError(f"{command} exited with {done.returncode}:\n{Path('printed').read_text()[-2000:]}")
    return seconds, int(Path("peak").read_text()) / 1024


@cache
def _interpreter(for_peers):
    """A process of its own, so that it shares no heap and no lock with the loopback servers or a peer."""
    pool = inputs.CLEANUP.enter_context(ProcessPoolExecutor(1, get_context("spawn"), _silence))
    pool.submit(_execute, "from tests.speed import peers" if for_peers else IMPORTS).result()
    return lambda code: pool.submit(_execute, code).result()


def _silence():
    sys.stdout = sys.stderr = Path("printed-by-python").open("a")  # noqa: SIM115


_variables = {}


def _execute(code):
    began = time.perf_counter()
    exec(code, _variables)
    return time.perf_counter() - began


@cache
def _kernel():
    manager, client = start_new_kernel(stderr=subprocess.DEVNULL)
    inputs.CLEANUP.callback(manager.shutdown_kernel, now=True)
    inputs.CLEANUP.callback(client.stop_channels)
    _run_cell(client, IMPORTS)
    return partial(_run_cell, client)


def _run_cell(client, code):
    """The seconds until the kernel is idle again, which it says after its last output."""
    messages, began = [], time.perf_counter()
    client.execute_interactive(code, store_history=False, output_hook=messages.append, timeout=900)
    seconds = time.perf_counter() - began
    for message in messages:
        if message["msg_type"] == "error":  # also sent when only the rich display fails
            raise RuntimeError("\n".join(message["content"]["traceback"]))
    return seconds
