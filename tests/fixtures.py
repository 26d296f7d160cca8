"""Fixtures for tests of whole commands."""

import os
import shutil
import sys
from dataclasses import dataclass

import pytest

from hlf.cli import main
from tests.commands.clusters import Package
from tests.scenes import QUICK, write_scenes


@dataclass
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(scope="session")
def table(tmp_path_factory):
    """A label table that no test may change."""
    return write_scenes(tmp_path_factory.mktemp("scenes"))


@pytest.fixture
def own_table(table, tmp_path):
    return shutil.copytree(table.parent, tmp_path / "photos") / table.name


@pytest.fixture(scope="session")
def trained(table, cache, tmp_path_factory):
    """The output folder of a finished run with the quick settings."""
    output = tmp_path_factory.mktemp("runs") / "quick"
    assert main(["train", f"data.path={table}", f"cache={cache}", f"output={output}", *QUICK]) == 0
    return output


@pytest.fixture
def hlf(cache, tmp_path, monkeypatch, capsys):
    """Run a command in this process, in an empty folder, and check its exit status."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HLF_CACHE", str(cache))

    def run(*arguments, status=0):
        capsys.readouterr()
        outcome = Outcome(main(list(map(str, arguments))), *capsys.readouterr())
        assert status in (None, outcome.status), outcome.err
        return outcome

    return run


@pytest.fixture
def mine(tmp_path, monkeypatch):
    """A descriptor outside hlf, which this process and its children can import."""
    package = Package(tmp_path / "site")
    monkeypatch.syspath_prepend(package.folder)
    monkeypatch.setenv("PYTHONPATH", str(package.folder), prepend=os.pathsep)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    yield package
    sys.modules.pop("mine", None)
