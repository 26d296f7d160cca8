"""Run ``python ARGUMENTS`` and all its children under the stub. Any refusal by CUDA fails it."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.cuda.stub import FOLDER
from tests.cuda.stub.build import build_runtime

# Python imports this at start, but would only print an error in it and go on without the stub.
_START = """
try:
    from tests.cuda.stub.runtime import install
    install()
except BaseException:
    import os, traceback
    traceback.print_exc()
    os._exit(1)
"""
_PROBE = "import torch; assert torch.arange(4, device='cuda').sum() == 6"


def main(arguments):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "sitecustomize.py").write_text(_START)
        path = [folder, str(Path(__file__).resolve().parents[3]), os.environ.get("PYTHONPATH")]
        settings = os.environ | {
            FOLDER: folder,
            "PYTHONPATH": os.pathsep.join(filter(None, path)),
            # Triton's kernels cannot run, so it is given no compiler, as on many compute nodes.
            "CC": "false",
            "TRITON_CACHE_DIR": folder,
        }
        try:
            build_runtime(Path(folder, "runtime.so"))
            subprocess.run([sys.executable, "-c", _PROBE], env=settings, check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            return f"The CUDA stub cannot start: {error}"
        status = subprocess.call([sys.executable, *arguments], env=settings)
        if (faults := Path(folder, "faults")).exists():
            return "\n".join(["CUDA refused:", *dict.fromkeys(faults.read_text().splitlines())])
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
