"""The built-in demo data: generated scenes and their label table."""

from pathlib import Path

from PIL import Image

from hlf.data.demo.painting import CONCEPTS, paint_scene
from hlf.digests import digest
from hlf.files import replacing, write_text
from hlf.media.video.pictures import save_jpeg

VERSION = 1  # raise it when the pictures or labels change
_TABLE = "labels.csv"


def write_demo(folder: Path, count: int = 360, seed: int = 0) -> Path:
    """Write ``count`` scenes and return their table. Different seeds share no scene.

    Pictures that are there already stay untouched, and the table comes last, so that several jobs
    may write one folder and a later job finishes the work of one that was killed.
    """
    lines = [",".join(["path", *CONCEPTS])]
    for index in range(count):
        scene, name = paint_scene(seed << 32 | index), f"images/{seed}-{index:04d}.jpg"
        if not (folder / name).exists():
            with replacing(folder / name) as partial:
                save_jpeg(Image.fromarray(scene.image), partial, quality=92)
        lines.append(",".join([name, *(str(int(concept in scene.masks)) for concept in CONCEPTS)]))
    write_text(folder / _TABLE, "\n".join(lines) + "\n")
    return folder / _TABLE


def demo_table(cache: Path) -> Path:
    """The demo's label table, which is made on first use."""
    folder = cache / "demo" / digest(VERSION)
    return folder / _TABLE if (folder / _TABLE).exists() else write_demo(folder)
