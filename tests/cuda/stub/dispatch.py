"""Giving values to operations on CUDA tensors, whose kernels do nothing."""

import functools
import os
import traceback
from contextlib import contextmanager
from pathlib import Path

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from tests.cuda.stub import FOLDER
from tests.cuda.stub.runtime import state

aten, _CPU = torch.ops.aten, torch.device("cpu")
_COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd


class OnTheHost(TorchDispatchMode):
    _should_skip_dynamo = classmethod(lambda _: False)  # or it takes seconds to import

    @contextmanager
    def pushed(self):
        torch._C._push_on_torch_dispatch_stack(self)
        try:
            yield
        finally:
            torch._C._pop_torch_dispatch_stack(None)

    def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
        keywords = keywords or {}
        if not _on_gpu([*arguments, *keywords.values()]):
            return operation(*arguments, **keywords)
        if _is_composite(operation):  # in inference mode these arrive whole
            with self.pushed():
                return operation._op_dk(_COMPOSITE, *arguments, **keywords)
        if operation.overloadpacket in (aten.index_put_, aten.index_put):
            arguments = _without_masks(*arguments)
        now = state()
        now.dry, now.launches = 1, 0
        try:
            result = operation(*arguments, **keywords)
        except Exception as error:
            _note_fault(error)
            raise
        finally:
            now.dry = 0
        return _compute(operation, result, arguments, keywords) if now.launches else result


@functools.cache
def _is_composite(operation):
    has = functools.partial(torch._C._dispatch_has_kernel_for_dispatch_key, operation.name())
    return has(_COMPOSITE) and not has("CUDA")


def _on_gpu(value):
    if isinstance(value, list | tuple):
        return any(map(_on_gpu, value))
    return getattr(value, "is_cuda", False) or getattr(value, "type", None) == "cuda"


def _host(value):
    """The same memory, as a CPU tensor."""
    if not _on_gpu(value):
        return value
    if isinstance(value, list | tuple):
        return list(map(_host, value))
    if isinstance(value, torch.device):
        return _CPU
    own = value.untyped_storage()
    storage = torch._C._construct_storage_from_data_pointer(own.data_ptr(), _CPU, own.nbytes())
    alias = torch.empty(0, dtype=value.dtype)
    return alias.set_(storage, value.storage_offset(), value.shape, value.stride())


def _compute(operation, result, arguments, keywords):
    arguments, keywords = _host(arguments), {k: _host(v) for k, v in keywords.items()}
    if operation.__name__.startswith("_scaled_dot_product"):  # these have no CPU kernel
        attend = torch.nn.functional.scaled_dot_product_attention
        inputs = [part.float() for part in arguments[:3]]  # image towers use no mask
        _filled(result[0], attend(*inputs, scale=keywords.get("scale")))
        return result
    keywords.pop("pin_memory", None)
    values = _as_on_a_gpu(operation, arguments, keywords)
    return result if operation._schema.is_mutable else _filled(result, values)


def _as_on_a_gpu(operation, arguments, keywords):
    """The CPU's kernel, but for the known ways in which CUDA's results differ."""
    name = operation.__name__
    if name in ("div.Tensor", "div_.Tensor") and isinstance(arguments[1], int | float):
        wide = arguments[0].dtype == torch.float64
        inverse = 1 / torch.tensor(arguments[1], dtype=torch.float64 if wide else torch.float32)
        return (aten.mul_ if name[3] == "_" else aten.mul)(arguments[0], inverse.item())
    if name in ("scatter_.src", "scatter_add_.default"):  # the writes land in any order
        target, dim, index, source = arguments
        if index.shape == source.shape:
            return operation(target, dim, index.flip(dim), source.flip(dim))
    if name == "_softmax.default" and arguments[2]:  # from half to float
        return operation(arguments[0].float(), arguments[1], False)
    return operation(*arguments, **keywords)


def _filled(result, values):
    if isinstance(result, list | tuple):
        return type(result)(map(_filled, result, values))
    if not isinstance(result, torch.Tensor):
        return values
    if values is not None:
        if result.shape != values.shape:  # it depends on the values, as nonzero's does
            result = torch.empty_like(values, device=result.device)
        _host(result).copy_(values)
    return result


def _without_masks(target, indices, values, *rest):
    """ATen would count a mask's entries with a kernel, find none, and refuse the values."""
    plain = []
    for index in indices:
        if _on_gpu(index) and index.dtype == torch.bool and values.numel() > 1:
            plain += _host(index).nonzero().to(index.device).unbind(1)
        else:
            plain.append(index)
    return target, plain, values, *rest


def _note_fault(error):
    """hlf survives some errors, in a sweep's job for one, so each is also kept for the end."""
    *_, place = (f for f in traceback.extract_stack() if not _is_library(f.filename))
    with Path(os.environ[FOLDER], "faults").open("a") as faults:
        faults.write(f"{place.filename}:{place.lineno}: {error}".splitlines()[0] + "\n")


def _is_library(file):
    return "site-packages" in file or file == __file__
