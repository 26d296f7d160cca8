"""What a part's identity, and so a cache key, does and does not depend on."""

import importlib
import shutil
import subprocess
import sys
import types
from pathlib import Path

import pytest

import hlf
from hlf.component import build, registry

MINE = """
from dataclasses import dataclass
import hlf
{top}

@dataclass(frozen=True)
class Mine(hlf.Descriptor):
    def __call__(self, frames):
        {inner}
        return frames.images.float().mean((2, 3)) * SCALE
"""
KEYS = """
from hlf.extraction.store import descriptor_key
from hlf.training.inputs import python_job
from hlf.training.preparation import build_system
for name in ("spyrou", "karlsruhe", "handcrafted"):
    system = build_system(python_job("train", {"experiment": name}).settings)
    print(system.identity(), [descriptor_key(d, (64, 48)) for d in system.descriptors])
"""


def test_comments_and_moved_files_change_no_key(tmp_path):
    root = Path(hlf.__file__).parents[1]
    for folder in ("hlf", "configs"):
        shutil.copytree(root / folder, tmp_path / folder, ignore=lambda *_: ["__pycache__"])
    rsst = tmp_path / "hlf" / "descriptors" / "rsst"
    (rsst / "segmentation.py").rename(rsst / "moved.py")
    for file in tmp_path.rglob("*.py"):
        file.write_text(file.read_text().replace("rsst.segmentation", "rsst.moved") + "# edited\n")
    catalogue = tmp_path / "hlf" / "descriptors" / "catalogue.py"
    catalogue.write_text(catalogue.read_text().replace("import segmentation", "import moved"))
    script = KEYS + "import hlf; print(hlf.__file__)"
    before, after = (
        subprocess.check_output([sys.executable, "-c", script], cwd=folder, text=True).splitlines()
        for folder in (root, tmp_path)
    )
    assert after[-1].startswith(str(tmp_path))
    assert before[:-1] == after[:-1]


@pytest.mark.parametrize(
    ("top", "inner"),
    [
        ("from own_constants import SCALE", ""),
        ("", "from own_constants import SCALE"),
        ("from own_package import SCALE", ""),
        ("", "from own_package.deep import SCALE"),
    ],
)
def test_a_users_descriptor_follows_what_it_imports(tmp_path, monkeypatch, top, inner):
    (tmp_path / "own_package").mkdir()
    (tmp_path / "own_package" / "__init__.py").write_text("from .deep import SCALE")
    (tmp_path / "own_package" / "deep.py").write_text("from own_constants import SCALE")
    (tmp_path / "own_descriptor.py").write_text(MINE.format(top=top, inner=inner))
    monkeypatch.syspath_prepend(tmp_path)

    def identity(scale, unrelated):
        (tmp_path / "own_constants.py").write_text(f"SCALE = {scale}")
        (tmp_path / "own_other.py").write_text(f"OTHER = {unrelated}")
        importlib.invalidate_caches()
        try:
            return build({"_target_": "own_descriptor.Mine"}).identity()
        finally:
            for name in [name for name in sys.modules if name.startswith("own_")]:
                del sys.modules[name]

    assert identity(1, 1) == identity(1, 2) != identity(20, 2)


def test_a_notebooks_descriptor_follows_its_code_and_the_globals_that_it_reads(monkeypatch):
    monkeypatch.setitem(sys.modules, "cell", cell := types.ModuleType("cell"))

    def identity(top, inner=""):
        exec(MINE.format(top=top, inner=inner), vars(cell))
        return cell.Mine().identity()

    helper = "def scale(): return {}"
    assert identity("SCALE = 1") == identity("SCALE = 1; OTHER = 2") != identity("SCALE = 2")
    assert identity("", "SCALE = 1") != identity("", "SCALE = 2")
    calling = "SCALE = scale()"
    assert identity(helper.format(1), calling) != identity(helper.format(2), calling)


def test_no_name_is_taken_twice_and_a_mistyped_one_is_met_with_the_nearest():
    from hlf.component import _registry

    assert len(registry()) == len(_registry)
    with pytest.raises(hlf.InputError, match='"colour_histogram"'):
        build({"_target_": "color_histogram"})
