import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")

COMMAND = [sys.executable, "-m", "warpsan"]


def pytest_addoption(parser):
    parser.addoption("--bless", action="store_true", help="rewrite the snapshots of reports")


def pytest_configure(config):
    # One cache for every test and every worker, kept apart from the user's own.
    os.environ.setdefault("WARPSAN_CACHE", str(config.rootpath / ".pytest_cache" / "warpsan"))
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each run of the command would recompile the package


@pytest.fixture
def warpsan_command():
    return list(COMMAND)


@pytest.fixture
def warpsan(tmp_path):
    """Runs the real command, in the test's own folder unless `cwd` names another."""

    def run(*words, cwd=tmp_path, env=None):
        return subprocess.run(
            [*COMMAND, *map(str, words)],
            cwd=cwd,
            env=os.environ | (env or {}),
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            check=False,
        )

    return run


@pytest.fixture
def snapshot(request):
    """Asserts that a text is the one kept in a file. With --bless, writes the file instead."""

    def compare(text: str, path: Path):
        if request.config.getoption("--bless"):
            path.write_text(text, encoding="utf-8")
        assert text == path.read_text(encoding="utf-8")

    return compare
