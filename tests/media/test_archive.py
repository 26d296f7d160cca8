"""Files as archives have them, whose right readings are known."""

import json

import numpy as np
import pytest
from PIL import Image

from hlf.media.images import load_image
from hlf.observer import SILENT
from hlf.training.sources import media_keyframes


def test_an_archives_folder_gives_the_known_answers(shared, tmp_path):
    folder = shared / "inputs/archive"
    expected = json.loads((folder / "expected.json").read_text())
    found = media_keyframes([folder], tmp_path, SILENT, text=True)
    rows_of = dict(iter(found.keyframes.groupby("path")))

    assert not found.skipped
    for card in ("card", "p2_card"):
        assert sum(path.startswith(str(folder / card)) for path in rows_of) == 1
    for name, right in expected.items():
        if "same_as" in right:
            (file,) = rows_of[str(folder / name)].file
            reference = np.asarray(Image.open(folder / right["same_as"]).convert("RGB"), int)
            error = np.abs(reference - load_image(file)).mean()
            assert error < right["mean_abs_error_below"], name
        elif "cuts_s" in right:
            check_video(name, rows_of[str(folder / name)], right)


def check_video(name, rows, right):
    ends = pytest.approx([*right["cuts_s"], right["duration_s"]], abs=right["tolerance_s"])
    assert rows.end_s.tolist() == ends, name
    pictures = [load_image(file) for file in rows.file]
    sizes = [list(picture.size) for picture in pictures]
    if "keyframe_mean_rgb" in right:
        means = np.array([np.mean(picture, axis=(0, 1)) for picture in pictures])
        assert np.abs(means - right["keyframe_mean_rgb"]).max() <= right["rgb_tolerance"], name
    found = {"display_size": sizes[0], "keyframe_sizes": sizes, "text_by_shot": rows.text.tolist()}
    for key in found.keys() & right.keys():
        assert found[key] == right[key], name
