"""A sandbox that starts when it is first used, so a trial that needs none pays for none."""

import threading
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path

from evalkit.agents.clock import Clock, now
from evalkit.core import Environment, EvalkitError, ExecResult, Sandbox, SandboxError
from evalkit.sandboxes import open_sandbox


class LazySandbox:
    def __init__(self, environment: Environment, requested: str, clock: Clock) -> None:
        self.kind = requested
        self.setup: tuple[datetime, datetime] | None = None  # when it started, if it has
        self.environment = environment
        self._clock = clock
        self._sandbox: Sandbox | None = None
        self._successor: Sandbox | None = None
        self._closed = self.cancelled = False
        self._lock = threading.Lock()

    def start(self) -> Sandbox:
        with self._lock:
            if not (self._sandbox or self._closed):
                began = now()
                try:
                    with self._clock.paused():
                        self._sandbox = open_sandbox(self.environment, self.kind)
                except EvalkitError as error:
                    raise SandboxError(str(error), fatal=True) from error
                self.kind, self.setup = self._sandbox.kind, (began, now())
        if self._closed or not self._sandbox:
            self.close()  # the run was cancelled while it started
            raise SandboxError("The sandbox is closed.")
        return self._sandbox

    def exec(
        self,
        command: str,
        *,
        timeout: float | None = None,
        env: Mapping[str, str] | None = None,
        user: str | None = None,
    ) -> ExecResult:
        return self.start().exec(command, timeout=timeout, env=env, user=user)

    def read(self, path: str) -> bytes:
        return self.start().read(path)

    def read_tree(self, path: str) -> dict[str, bytes]:
        return self.start().read_tree(path)

    def write(self, path: str, data: bytes) -> None:
        self.start().write(path, data)

    def upload(self, source: Path, target: str) -> None:
        self.start().upload(source, target)

    def verifier(self, tests: Path | None) -> Sandbox:
        return self.start().verifier(tests)

    def close(self) -> None:
        self._closed = True
        if self._sandbox:
            self._sandbox.close()

    def hand_over(self, successor: Sandbox) -> None:
        """Name the sandbox that a judge opened in this one's place, so that a cancel ends it too."""
        self._successor = successor
        if self.cancelled:
            successor.close()

    def cancel(self) -> None:
        """End the trial from another thread: the agent's time, this sandbox and its successor."""
        self.cancelled = True
        self._clock.stopped.set()
        self.close()
        if self._successor:
            self._successor.close()
