"""Agreement with the MPEG-7 reference software's own output."""

import json
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from hlf.descriptors.mpeg7 import Mpeg7, homogeneous_texture, mpeg7, ops, palette
from tests.descriptors.mpeg7 import reference

GOLDEN = Path(__file__).parent / "golden"


def read_case(path):
    """The ``(H, W, 3)`` image, its labels, and the values of each region and then of the whole."""
    case = json.loads(path.read_bytes())
    records = [*case["regions"], case["whole"]]
    values = [[value for part in Mpeg7.parts for value in record[part]] for record in records]
    image = np.array(Image.open(path.with_suffix(".png")).convert("RGB"))
    return image, np.array(Image.open(path.with_suffix(".labels.png"))), torch.tensor(values)


def by_part(values):
    return dict(zip(Mpeg7.parts, values.split(list(Mpeg7.parts.values()), -1), strict=True))


def errors_in(folder, device):
    errors = []
    for path in sorted(folder.glob("*.json")):
        image, labels, expected = read_case(path)
        images = torch.from_numpy(image).to(device).permute(2, 0, 1).expand(2, -1, -1, -1)
        values = mpeg7(images, torch.from_numpy(np.stack([labels, 0 * labels])).to(device))
        # Given no mask, the reference software takes the texture of the top left 128x128 pixels.
        grey = torch.from_numpy((image @ [9798, 19235, 3735] + 16384) >> 15).to(device)
        corner, side = torch.tensor([[0], [128]], device=device)
        by_part(values)["HT"][-1] = homogeneous_texture.tiled_texture(grey[None], corner, side)[0]
        errors.append((values.cpu() - expected).abs())
    return by_part(torch.cat(errors))


def assert_within_tolerance(errors):
    assert errors["SC"].max() == 0
    assert errors["CS"].max() == 0
    for part, exact in (("CL", 0.995), ("HT", 0.995), ("EH", 0.999)):
        assert errors[part].max() <= 1, part
        assert (errors[part] == 0).double().mean() >= exact, part
    assert (errors["DC"] == 0).all(1).double().mean() >= 0.97


def test_the_bundled_cases_are_within_tolerance(device):
    assert_within_tolerance(errors_in(GOLDEN, device))


def test_all_reference_cases_are_within_tolerance(shared, device):
    assert_within_tolerance(errors_in(shared / "mpeg7" / "golden", device))


def test_the_routes_for_a_gpu_are_within_tolerance_on_a_cpu(monkeypatch):
    for module in (ops, palette):
        monkeypatch.setattr(module, "is_cpu", lambda _: False)
    for name in ("_bank", "_tilings"):  # the kept tables have the other route's dtype
        uncached = getattr(homogeneous_texture, name).__wrapped__
        monkeypatch.setattr(homogeneous_texture, name, uncached)

    assert_within_tolerance(errors_in(GOLDEN, torch.device("cpu")))


def test_the_slow_reference_agrees_with_the_reference_software():
    image, labels, expected = read_case(GOLDEN / "awkward.json")
    values = np.stack([reference.describe(image, labels == label) for label in np.unique(labels)])

    assert_within_tolerance(by_part((torch.from_numpy(values) - expected[:-1]).abs()))
