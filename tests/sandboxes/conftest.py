import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import pytest

from evalkit.core import Environment
from evalkit.sandboxes import open_sandbox
from tests.support.engines import base_image, docker, docker_api, kind, podman  # noqa: F401


@pytest.fixture(scope="session")
def sandbox_cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    yield folder
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture(autouse=True)
def _own_cache_and_engines(sandbox_cache, monkeypatch, tmp_path):
    """No test touches the developer's cache or Docker daemon."""
    monkeypatch.setitem(os.environ, "EVALKIT_CACHE", str(sandbox_cache))
    monkeypatch.setitem(os.environ, "DOCKER_HOST", f"unix://{tmp_path}/none")


@pytest.fixture
def start(kind):  # noqa: F811
    """Opens a sandbox of each kind from the fields of an Environment."""
    with ExitStack() as stack:
        yield lambda **fields: stack.enter_context(open_sandbox(Environment(**fields), kind))


@pytest.fixture
def folder(tmp_path):
    """Makes a folder from a mapping of paths to texts. Scripts are executable."""

    def make(files, name="environment"):
        for path, text in files.items():
            file = tmp_path / "task" / name / path
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
            file.chmod(0o755 if text.startswith("#!") else 0o644)
        return tmp_path / "task" / name

    return make


@contextmanager
def greeter(folder, address, *wrap):
    (folder / "index.html").write_text("greetings")
    command = [*wrap, sys.executable, "-u", "-m", "http.server", "--bind", address, "0"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            yield address, int(re.search(rb"port (\d+)", server.stdout.readline())[1])
        finally:
            server.kill()


@pytest.fixture(scope="session")
def loopback(tmp_path_factory):
    with greeter(tmp_path_factory.mktemp("site"), "127.0.0.1") as address:
        yield address


@pytest.fixture(scope="session")
def outside(tmp_path_factory):
    """A server that is as public as a test can get."""
    yield from own_host("OUTSIDE", f"198.18.{os.getpid() % 256}", tmp_path_factory)


@pytest.fixture(scope="session")
def link_local(tmp_path_factory):
    """A server in the range that metadata services use, at an address that none of them does."""
    yield from own_host("LINK", f"169.254.{32 + os.getpid() % 128}", tmp_path_factory)


def own_host(role, subnet, tmp_path_factory):
    """A server on a host of the test's own, in a network namespace."""
    # Root lends its servers when the tests run again as an ordinary user.
    if lent := os.environ.get(f"EVALKIT_TEST_{role}"):
        host, port = lent.split(":")
        yield host, int(port)
        return
    name = f"ek{role[0]}{os.getpid()}"
    if not shutil.which("ip") or subprocess.run(["ip", "netns", "add", name], capture_output=True).returncode:
        pytest.skip("needs root and iproute2, to make a network namespace")
    try:
        for line in (
            f"link add {name} type veth peer name inner netns {name}",
            f"address add {subnet}.1/30 dev {name}",
            f"link set {name} up",
            f"-n {name} address add {subnet}.2/30 dev inner",
            f"-n {name} link set inner up",
        ):
            subprocess.run(["ip", *line.split()], check=True)
        with greeter(tmp_path_factory.mktemp("site"), f"{subnet}.2", "ip", "netns", "exec", name) as address:
            yield address
    finally:
        subprocess.run(["ip", "netns", "delete", name], check=True)
