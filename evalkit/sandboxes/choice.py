"""Which kind of sandbox honours a task on this machine, and if none does, why not."""

import re
import sys

from evalkit.core import Environment, EvalkitError
from evalkit.sandboxes import dockerfile, programs
from evalkit.sandboxes.host import host_recipe
from evalkit.sandboxes.images import default_image
from evalkit.sandboxes.machine import is_root

KINDS = ("bwrap-host", "bwrap", *programs.ENGINES)  # the fastest first
MAKES_USERS = re.compile(r"\b(useradd|adduser|chown)\b")


def choose_sandbox(environment: Environment, requested: str = "auto") -> str:
    """The kind to use. Raises EvalkitError, naming what cannot be honoured, before anything is built."""
    if requested not in ("auto", *KINDS):
        raise EvalkitError(f"There is no sandbox {requested!r}. Choose one of auto, {', '.join(KINDS)}.")
    if environment.unsupported:
        needs = " and ".join(environment.unsupported)
        raise EvalkitError(
            f"The task needs {needs}, which evalkit's sandboxes lack. Run it with `--engine harbor`."
        )
    reasons = []
    for kind in KINDS if requested == "auto" else [requested]:
        reason = _unwise(environment, kind) if requested == "auto" else None
        reason = reason or _unfit(environment, kind) or _unavailable(kind)
        if not reason:
            return kind
        reasons.append(f"\n  {kind}: {reason}")
    programs.forget_probes()  # the user will mend something, and may try again in the same notebook
    raise EvalkitError(
        f"No {'sandbox' if requested == 'auto' else 'such sandbox'} can run the task:{''.join(reasons)}"
    )


def diagnose() -> list[tuple[str, bool, str]]:
    """For each kind of sandbox: its name, whether it works here, and what it is or how to make it work."""
    programs.forget_probes()
    container = f"a container for each trial; tasks with no image get {default_image()}"
    details = {
        "bwrap-host": "this machine's programs, read-only",
        "bwrap": "a task's own image, in milliseconds",
        "slirp4netns": "`public` networks, any protocol",
    }
    problems = {kind: _unavailable(kind) for kind in KINDS}
    if sys.platform == "linux":
        missing = programs.slirp_problem()
        problems["slirp4netns"] = missing and f"`public` networks carry only HTTP(S). {missing}"
    return [(name, not why, why or details.get(name, container)) for name, why in problems.items()]


def _unwise(environment: Environment, kind: str) -> str | None:
    """Why `auto` passes over a kind that the user may still ask for."""
    has_image = environment.image or environment.context
    if kind == "bwrap-host" and has_image and not environment.host_ok:
        return (
            "The task has its own image. `--sandbox bwrap-host` lets this machine's programs stand in for it."
        )
    if kind == "bwrap" and any(MAKES_USERS.search(argument) for _, _, argument in _instructions(environment)):
        return "The Dockerfile sets up other users, and bubblewrap has only root."
    return None


def _unfit(environment: Environment, kind: str) -> str | None:
    """What the task asks for that this kind cannot give."""
    if kind in programs.ENGINES:
        return None
    image_user = None
    for _, keyword, argument in _instructions(environment):
        if keyword in ("FROM", "USER"):
            image_user = argument if keyword == "USER" else None
    users = dict.fromkeys([environment.user or image_user, environment.verifier_user or image_user])
    needs = [f"the user {user}" for user in users if not is_root(user)]
    needs += ["a memory limit"] if environment.memory_mb else []
    needs += ["a CPU limit"] if environment.cpus else []
    if needs:
        return f"The task needs {' and '.join(needs)}, which only `--sandbox podman` or `docker` can give."
    if kind == "bwrap-host":
        try:
            host_recipe(environment)
        except EvalkitError as error:
            return str(error)
    return None


def _unavailable(kind: str) -> str | None:
    if kind in programs.ENGINES:
        return programs.engine_problem(kind)
    problem = programs.bwrap_problem()
    if kind == "bwrap" and not problem:
        no_engine = "Building or pulling an image needs Podman or Docker. Run `sudo apt install podman`."
        return programs.overlay_problem() or (None if programs.working_engine() else no_engine)
    return problem


def _instructions(environment: Environment) -> list[tuple[int, str, str]]:
    path = environment.dockerfile
    return list(dockerfile.instructions(dockerfile.read(path))) if path else []
