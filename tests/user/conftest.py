import signal
from pathlib import Path

import pytest
from home import Home


def pytest_addoption(parser):
    parser.addoption("--build", type=Path, default="build", help="the build folder")
    parser.addoption(
        "--from-git", action="store_true", help="install the last commit, not the wheel"
    )


def pytest_configure():
    # `&` and nohup ignore these, and the jobs under test would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


@pytest.fixture(scope="session")
def build(pytestconfig):
    return pytestconfig.getoption("build").resolve()


@pytest.fixture
def home(tmp_path, build):
    return Home(tmp_path, build)
