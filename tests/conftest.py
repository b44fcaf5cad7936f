import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
import time

import hypothesis
import pytest
from helpers import wait_until

hypothesis.settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
hypothesis.settings.load_profile("quick")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI") and sys.platform == "linux":
        report.outcome, report.longrepr = "failed", f"nothing may skip in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session", autouse=True)
def _private_environment(tmp_path_factory, worker_id):
    """Every run compiles afresh, and never reaches the user's own JACK server or live runs."""
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as runtime_folder:
        if "SORDINO_CACHE" not in os.environ:
            folder = tmp_path_factory.getbasetemp()  # Each worker's lies within the run's.
            patch.setenv("SORDINO_CACHE", str((folder.parent if worker_id != "master" else folder) / "cache"))
        patch.setenv("JACK_DEFAULT_SERVER", "sordino-test-none")
        patch.setenv("XDG_RUNTIME_DIR", runtime_folder)
        yield


def pytest_itemcollected(item):
    if "jack_alone" in item.fixturenames:
        item.add_marker("slow")


def pytest_addoption(parser):
    parser.addoption("--check-indices", action="store_true", help="compile with bounds checks; a bad index aborts")


def pytest_configure(config):
    if config.getoption("--check-indices"):
        from sordino.rt.compiled.objects import on_bad_index

        stderr = os.dup(2)  # Nothing is being captured yet.

        def abort(place, index, size):
            os.write(stderr, b"index %d is outside an array of %d (%s)\n" % (index, size, place))
            os.abort()

        on_bad_index(abort)


@pytest.fixture
def jack_alone(tmp_path_factory):
    """Keep other workers off JACK. It names a joining client's socket without the server, so namesakes collide."""
    with (tmp_path_factory.getbasetemp().parent / "jack.lock").open("w") as lock:
        if shutil.which("jackd") and sys.platform != "win32":
            import fcntl

            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@pytest.fixture
def start_jackd(monkeypatch, jack_alone):
    """Yield a function that starts a real server. It is synchronous: it waits for slow clients, so audio is exact."""
    if not shutil.which("jackd"):
        pytest.skip("jackd is not installed")
    # One name for each worker: JACK has room for only eight, and takes a dead server's back only by its name.
    name = os.environ.get("SORDINO_TEST_SERVER", "sordino-test") + os.environ.get("PYTEST_XDIST_WORKER", "")
    monkeypatch.setenv("JACK_DEFAULT_SERVER", name)

    def start(rate_hz=48_000):
        command = f"jackd --no-realtime --sync -t 5000 -n {name} -d dummy -r {rate_hz} -p 256".split()
        server = servers.enter_context(subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL))
        servers.callback(_stop, server)
        # Not jack_wait, which looks only once a second.
        wait_until(lambda: b"playback_2" in subprocess.run(["jack_lsp"], capture_output=True, check=False).stdout, 20)
        time.sleep(0.05)
        assert server.poll() is None, f"another JACK server is named {name}"
        return server

    with contextlib.ExitStack() as servers:
        yield start


@pytest.fixture
def jackd(start_jackd):
    return start_jackd()


def _stop(server):
    server.terminate()
    with contextlib.suppress(subprocess.TimeoutExpired):
        server.wait(5)
    server.kill()
