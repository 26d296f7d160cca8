import os
from pathlib import Path

import pytest
from hypothesis import settings

from hlf.devices import working_on
from tests.cuda.stub import FOLDER

pytest_plugins = ["tests.fixtures"]
SHARED = Path(__file__).resolve().parents[2] / "shared"

settings.register_profile("seeded", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("seeded")

if "PYTEST_XDIST_WORKER" in os.environ:  # the workers already fill the cores
    os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="session", autouse=True)
def _own_state_folder(tmp_path_factory):
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


def pytest_runtest_setup(item):
    if FOLDER in os.environ:  # under the stub nothing skips for want of a GPU
        return
    if item.get_closest_marker("stub"):
        pytest.skip("needs the CUDA stub; see docs/gpu.md")
    if item.get_closest_marker("cuda"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("no CUDA device")


def _working_on(name):
    import torch

    with working_on(torch.device(name)):
        yield torch.device(name)


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def device(request):
    yield from _working_on(request.param)


@pytest.fixture(params=[pytest.param("cuda", marks=pytest.mark.cuda)])
def gpu(request):
    yield from _working_on(request.param)


@pytest.fixture(scope="session")
def shared():
    """Reference data that may not be redistributed, in a folder beside the checkout."""
    if not SHARED.is_dir():
        pytest.skip("the reference data folder ../shared is absent")
    return SHARED
