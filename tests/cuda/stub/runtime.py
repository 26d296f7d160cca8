"""The compiled runtime, in this process."""

import ctypes
import functools
import os
import threading
from pathlib import Path

from tests.cuda.stub import CARDS, DRIVER, FOLDER


class _State(ctypes.Structure):
    _fields_ = [("dry", ctypes.c_int), ("launches", ctypes.c_int)]


@functools.cache
def _library():
    library = ctypes.CDLL(str(Path(os.environ[FOLDER], "runtime.so")), ctypes.RTLD_GLOBAL)
    library.stub_state.restype = ctypes.POINTER(_State)
    return library


def state():
    """This thread's: whether kernels may be skipped, and how many were."""
    return _library().stub_state().contents


def opened_gpus():
    """Those on which this process would hold memory for a context."""
    return [index for index in range(8) if _library().stub_opened() >> index & 1]


def install():
    """Call before PyTorch is imported, so that it binds to the stub."""
    cards = os.environ.get(CARDS, "90 90").split()
    _library().stub_set_driver(int(os.environ.get(DRIVER, 13020)))
    for capability in cards:
        _library().stub_add_gpu(int(capability))

    import faiss
    import torch

    from tests.cuda.stub.dispatch import OnTheHost

    faiss.GpuIndexFlatL2 = lambda resources, width, config: faiss.IndexFlatL2(width)
    faiss.index_cpu_to_all_gpus = lambda index, **options: index
    torch.cuda._device_count_nvml = lambda: len(cards)  # which answers with any driver
    torch._tensor_str._str = torch._tensor_str._str_intern  # printing would leave the mode
    torch.backends.cudnn.enabled = False
    torch.backends.cuda.enable_cudnn_sdp(False)
    mode, start = OnTheHost(), threading.Thread._bootstrap_inner

    def start_in_mode(thread):  # a mode holds for one thread only
        with mode.pushed():
            start(thread)

    threading.Thread._bootstrap_inner = start_in_mode
    torch._C._push_on_torch_dispatch_stack(mode)
