"""The fixtures that all tests share. The chief one is `lab`, which gives a test its sandbox hosts."""

import os
import shutil
import sys
from pathlib import Path

import pytest

pytest.register_assert_rewrite("booted", "box", "installed", "lab", "outcomes", "previews", "workstation")

from dlbox.sandbox import SandboxError, image  # noqa: E402
from dlbox.sandbox.host import require_support  # noqa: E402
from installed import install  # noqa: E402
from lab import Lab  # noqa: E402
from shared import IS_MAIN, ROOT, RUN, TODAY  # noqa: E402
from standins.mirror import Mirror  # noqa: E402
from standins.vendors import Tripwire  # noqa: E402

# No test depends on the date, or on the terminal of whoever runs it.
os.environ["DLBOX_TODAY"] = TODAY
for name in ("COLUMNS", "LINES", "FORCE_COLOR", "NO_COLOR"):
    os.environ.pop(name, None)
# The programs among the development dependencies, such as ansible-inventory.
os.environ["PATH"] += f":{Path(sys.executable).parent}"


def pytest_unconfigure():
    if IS_MAIN:
        shutil.rmtree(RUN, ignore_errors=True)


@pytest.fixture(scope="session")
def sandbox_state():
    """Tests share the machine's images, but have hosts and downloads of their own."""
    try:
        require_support()
    except SandboxError as error:
        (pytest.fail if os.environ.get("DLBOX_REQUIRE_SANDBOX") else pytest.skip)(str(error))
    image.state_dir().mkdir(mode=0o700, parents=True, exist_ok=True)
    state = image.state_dir() / f"tests-{os.getpid()}"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DLBOX_SANDBOX_IMAGES", str(image.images_dir()))
        patch.setenv("DLBOX_SANDBOX_DIR", str(state))
        yield state
    shutil.rmtree(state, ignore_errors=True)


@pytest.fixture(scope="session")
def mirror(tmp_path_factory, tripwire):
    server = Mirror(tmp_path_factory.mktemp("mirror"), tripwire.address)
    yield server
    server.close()


@pytest.fixture(scope="session")
def tripwire(sandbox_state):
    return Tripwire()


@pytest.fixture
def lab(tripwire, mirror, tmp_path, monkeypatch):
    install()
    for variable in ("XDG_CACHE_HOME", "XDG_DATA_HOME"):
        monkeypatch.setenv(variable, str(tmp_path / variable))
    hosts = Lab(tmp_path, mirror, tripwire)
    tripwire.connections = 0
    yield hosts
    hosts.close()
    assert tripwire.connections == 0, "a host contacted a vendor's site"


@pytest.fixture
def captures():
    """Real tool output from other people's machines, which is not part of this repository."""
    folder = Path(os.environ.get("DLBOX_CAPTURES", ROOT.parent / "shared/captures"))
    if not folder.is_dir():
        pytest.skip("set DLBOX_CAPTURES to a folder of captured tool output")
    return folder
