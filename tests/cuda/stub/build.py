"""Compiling the runtime. It needs Linux, a CUDA 13 build of PyTorch, ``cc`` and ``nm``."""

import importlib.util
import re
import subprocess
from pathlib import Path

_IMPORTED = re.compile(r" U (_*cu(?:da|blas|solver|[A-Z][a-z])\w+)")
_COMPUTES = re.compile(
    r"cuLaunch|cublasLtMatmul$|cublas(Gemm|DotEx)|(cublas|cusolverDn)(?!Set|Create|Destroy)[SDCZX]"
)
_IS_SIZE = re.compile(r"\* *([lL]work|workspace)")  # where cuSOLVER answers how much room it needs


def build_runtime(target):
    """Whatever PyTorch imports from NVIDIA's libraries, and runtime.c lacks, just succeeds."""
    site = Path(importlib.util.find_spec("torch").origin).parents[1]
    written = Path(__file__).with_name("runtime.c").read_text()
    solver = (site / "nvidia/cu13/include/cusolverDn.h").read_text()
    symbols = subprocess.check_output(["nm", "-Du", *site.glob("torch/lib/lib*.so")], text=True)
    source = written
    for name in sorted(set(_IMPORTED.findall(symbols))):
        if asks := re.search(rf"{name}(?<=_bufferSize)\(([^)]*)\)", solver):
            sizes = [p if _IS_SIZE.search(p) else "long" for p in asks[1].split(",")]
            body = "".join(f"*{p.split('*')[1]} = 0;" for p in sizes if "*" in p)
            source += f"int {name}({','.join(sizes)}) {{ {body} return 0; }}\n"
        elif not re.search(rf"[ *]{name}\(", written):
            source += f"int {name}() {{ return {'computes()' if _COMPUTES.match(name) else 0}; }}\n"
    headers = [f"-I{site}/nvidia/cu13/include", f"-I{site}/triton/backends/nvidia/include"]
    options = ["-shared", "-fPIC", "-O1", "-Wl,-soname,libcuda.so.1", "-o", target, "-xc", "-"]
    subprocess.run(["cc", *headers, *options], input=source, text=True, check=True)
