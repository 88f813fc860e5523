"""Sandboxes under Podman and Docker. One `run` lasts the whole trial, and its stdin carries every request."""

import csv
import io
import json
import os
import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from shlex import join
from typing import Any

from evalkit.core import Environment, ExecResult, Mount, SandboxError
from evalkit.sandboxes.images import Image, pulled_default, start_folder
from evalkit.sandboxes.machine import LOG_FOLDERS, MAX_PROCESSES, Machine, is_root, name_files
from evalkit.sandboxes.network import Gateway
from evalkit.sandboxes.programs import call, is_podman, owner_label, which
from evalkit.sandboxes.shell import BASH, SUPERVISOR, Shell
from evalkit.sandboxes.store import store_dir

FENCE = Path(__file__).with_name("fence.py")
RUN = ("run", "--rm", "--interactive", "--log-driver", "none", "--user", "0")
# The first of each is cgroup v2's, the second v1's.
MEMORY_LIMIT = ("memory.max", "memory/memory.limit_in_bytes")
CPU_LIMIT = ("cpu.max", "cpu/cpu.cfs_quota_us")
MEMORY_EVENTS = ("memory.events", "memory/memory.oom_control")


def is_local_podman(engine: str) -> bool:
    """Whether containers are this user's own processes, whose namespaces it may enter."""
    remote = os.environ.get("CONTAINER_HOST") or os.environ.get("CONTAINER_CONNECTION")
    return is_podman(engine) and sys.platform == "linux" and not remote


def uses_engine_network(environment: Environment, engine: str) -> bool:
    return environment.network_modes == {"public"} and not (is_local_podman(engine) and which("slirp4netns"))


class Container(Machine):
    def __init__(self, engine: str, environment: Environment, image: Image, user: str | None) -> None:
        super().__init__(engine, environment, start_folder(environment, image), user or image.user)
        self.entrypoint, self.image_user = image.entrypoint, image.user
        self.name = f"evalkit-{os.urandom(8).hex()}"
        self._image = image
        self._user_shells: dict[str, Shell] = {}
        self._memory_kills = 0

    def exec(
        self,
        command: str,
        *,
        timeout: float | None = None,
        env: Mapping[str, str] | None = None,
        user: str | None = None,
    ) -> ExecResult:
        shell = self._shell_of(user or self.user)
        try:
            result = super().exec(command, timeout=timeout, env=env, user=user)
        except SandboxError:
            if self._closed:
                raise
            if self.shell.has_stopped():
                raise self._death() from None
            if not shell.has_stopped():
                raise
            # Only process 1 is proof against `kill -9`. The user's next command gets a new shell.
            del self._user_shells[str(user or self.user)]
            result = ExecResult("", 137)
        if self.environment.memory_mb:
            counted = re.search(r"oom_kill (\d+)", self._cgroup(MEMORY_EVENTS))
            before, self._memory_kills = self._memory_kills, int(counted[1]) if counted else 0
            result = replace(result, out_of_memory=self._memory_kills > before)
        return result

    def _start(self) -> None:
        place = self.environment
        native = uses_engine_network(place, self.kind)
        # An agent cannot replace a mount point, so it cannot get under the verifier's own mounts either.
        options = [*self._scratch("/tests", "/logs", "/logs/verifier"), "--hostname", "sandbox"]
        # Named, since an engine's default can be set to this machine's own network.
        options += ["--network", "none" if not native else "private" if is_podman(self.kind) else "bridge"]
        setup = f"mkdir -p {join([self.workdir, *LOG_FOLDERS])} && chmod 777 {join(LOG_FOLDERS)}"
        names = name_files(own_resolver="public" in place.network_modes and not native)
        self._run([*options, self._image.id], f"{setup} && {names}")
        self._check_limits()
        if native:
            self._fence()
            self.gateway = Gateway()
        elif is_local_podman(self.kind):
            self.gateway = Gateway(pid=lambda: self._facts["State"]["Pid"])
        else:
            self.gateway = Gateway(sidecar=self._sidecar)

    def _start_verifier(self, own_tests: bool) -> "Container":
        """A second container with the same files, network and processes, but mounts of its own."""
        verifier = Container(self.kind, self.environment, self._image, self.environment.verifier_user)
        options = self._scratch("/logs", "/logs/verifier", *(["/tests"] if own_tests else []))
        options += ["--network", self._namespace("net")]
        if is_root(verifier.user):
            # A capability more keeps the agent's processes out of /proc/PID of the verifier's. Other
            # users hold no capabilities, so such a verifier stays out of the agent's sight instead.
            options += ["--pid", self._namespace("pid"), "--cap-add", "LEASE"]
        setup = f"mkdir -p {join(LOG_FOLDERS)} && chmod 777 {join(LOG_FOLDERS)}"
        verifier._run([*options, *self._files()], setup)
        for mounted in ("/etc/resolv.conf", "/logs/agent", "/logs/artifacts"):
            with suppress(OSError):  # logs beyond the limits are no reason not to verify
                for path, content in self.read_tree(mounted).items():
                    verifier.write(path, content)
        return verifier

    def _run(self, options: list[str], setup: str) -> None:
        place = self.environment
        argv = [self.kind, *RUN, *owner_label(), "--name", self.name, "--no-healthcheck", "--workdir", "/"]
        argv += ["--pids-limit", str(MAX_PROCESSES), "--security-opt", "label=disable"]
        argv += ["--env", f"SUPERVISOR={SUPERVISOR}", "--entrypoint", BASH[0]]
        if is_podman(self.kind):  # each would bring in something of this machine's, or hide the image's files
            argv += ["--http-proxy=false", "--no-hosts", "--image-volume=ignore"]
        if "public" in place.network_modes:
            argv += ["--cap-drop", "NET_RAW"]  # packets made by hand would get round the sandbox's routes
        if place.memory_mb:
            argv += ["--memory", f"{place.memory_mb}m", "--memory-swap", f"{place.memory_mb}m"]
        if place.cpus:
            argv += ["--cpus", str(min(place.cpus, os.cpu_count() or 1))]
        for mount in place.mounts:
            argv += ["--mount", _bind(mount)]
        # When memory runs out, Podman leaves a file named `oom` in the folder that it was started in.
        self.shell = Shell([*argv, *options, *BASH[1:]], cwd=store_dir())
        self._resources.callback(self._remove)
        self.shell.start(setup)

    def _remove(self) -> None:
        self.shell.close()
        if self.shell.process.returncode < 0:  # the client was killed, which leaves the container running
            with suppress(SandboxError):
                call([self.kind, "rm", "--force", "--volumes", self.name], "Removing the container")

    def _shell_of(self, user: str | None) -> Shell:
        if is_root(user):
            return self.shell
        with self._lock:
            self._check_open()
            if str(user) not in self._user_shells:
                options = ["--interactive", f"--user={user}", "--env", f"SUPERVISOR={SUPERVISOR}"]
                shell = Shell([self.kind, "exec", *options, self.name, *BASH], cwd=store_dir())
                self._resources.callback(shell.close)
                shell.start()
                self._user_shells[str(user)] = shell
            return self._user_shells[str(user)]

    def _scratch(self, *folders: str) -> list[str]:
        flags = "exec,mode=755,notmpcopyup" if is_podman(self.kind) else "exec,mode=755"
        return [word for folder in folders for word in ("--tmpfs", f"{folder}:{flags}")]

    def _namespace(self, name: str) -> str:
        # Podman cannot remove a container while another names it, and after a crash they end in any order.
        if is_podman(self.kind):
            return f"ns:/proc/{self._facts['State']['Pid']}/ns/{name}"
        return f"container:{self.name}"

    def _files(self) -> list[str]:
        """The end of a `run` that sees this container's files: live in Podman, as of now in Docker."""
        if is_podman(self.kind):
            variables = [f"--env={name}={value}" for name, value in self._image.env.items()]
            return [*variables, "--dns=none", "--rootfs", self._live_root()]
        said = call([self.kind, "commit", self.name], "Copying the container's files", timeout=600)
        snapshot = said.split()[-1]
        self._resources.callback(self._remove_snapshot, snapshot)
        return ["--volumes-from", self.name, snapshot]

    def _live_root(self) -> str:
        if layers := self._facts["GraphDriver"]["Data"]:
            return layers["MergedDir"]
        return json.loads(Path(self._facts["OCIConfigPath"]).read_text())["root"]["path"]  # the vfs driver

    def _remove_snapshot(self, snapshot: str) -> None:
        with suppress(SandboxError):  # `evalkit cache prune` finds it by its label
            call([self.kind, "rmi", snapshot], "Removing the verifier's snapshot")

    def _sidecar(self) -> list[str]:
        """A `run` of Python that has the engine's network, and may enter this container's as process 1's."""
        return self._python("--pid", self._namespace("pid"), "--cap-add=SYS_ADMIN", "--cap-add=SYS_PTRACE")

    def _fence(self) -> None:
        if is_local_podman(self.kind):
            argv = [sys.executable, "-IS", str(FENCE), str(self._facts["State"]["Pid"])]
        else:
            python = self._python("--network", self._namespace("net"), "--cap-add=NET_ADMIN")
            argv = [*python, "-c", FENCE.read_text()]
        call(argv, "Closing link-local addresses to the container")

    def _python(self, *options: str) -> list[str]:
        image = pulled_default(self.kind, self.environment.build_timeout)
        return [self.kind, *RUN, *owner_label(), *options, "--entrypoint", "python3", image.id]

    @cached_property
    def _facts(self) -> dict[str, Any]:
        return json.loads(call([self.kind, "container", "inspect", self.name], "Inspecting the container"))[0]

    def _cgroup(self, files: tuple[str, ...]) -> str:
        paths = join(f"/sys/fs/cgroup/{file}" for file in files)
        return self.shell.ask(f"for file in {paths}; do show $file 4096; done")[1].decode(errors="replace")

    def _check_limits(self) -> None:
        """An engine that cannot make cgroups only warns."""
        place = self.environment
        for name, wanted, files in (
            ("memory", place.memory_mb, MEMORY_LIMIT),
            ("CPU", place.cpus, CPU_LIMIT),
        ):
            if wanted and not re.match(r"\d{1,15}\b", self._cgroup(files)):
                raise SandboxError(
                    f"The task limits its {name}, which {self.kind} cannot do for this user. It needs "
                    "root, or cgroup v2 with `Delegate=cpu memory pids` set for user@.service."
                )

    def _death(self) -> SandboxError:
        self.shell.close()
        if self.environment.memory_mb and self.shell.process.returncode == 137:
            message = f"The container was killed, likely for exceeding {self.environment.memory_mb} MB."
            return SandboxError(message, kind="SandboxLikelyOutOfMemoryError")
        return SandboxError(f"The container has stopped (exit code {self.shell.process.returncode}).")


def _bind(mount: Mount) -> str:
    line = io.StringIO()  # engines read this option as CSV
    fields = ["type=bind", f"source={mount.source.absolute()}", f"target={mount.target}", "readonly"]
    csv.writer(line, lineterminator="").writerow(fields)
    return line.getvalue()
