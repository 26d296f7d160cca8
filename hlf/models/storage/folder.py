"""The model folder: ``model.json``, and the one safetensors file that it names."""

import json
import re
from importlib.metadata import version
from pathlib import Path, PureWindowsPath
from typing import Any

import torch
import xxhash
from safetensors.torch import load, save
from torch import Tensor

from hlf.component import Spec, build, registered, rewritten, with_setting
from hlf.digests import digest
from hlf.errors import InputError
from hlf.extraction.cache.shards import bytes_to_rows, rows_to_bytes
from hlf.files import replacing, write_json
from hlf.models.storage.pretrained import found_again, portable
from hlf.models.system import RegionCutout, System

FORMAT_VERSION = 2
MODEL_FILE = "model.json"
_WEIGHTS = re.compile(r"weights-([0-9a-f]{16})\.safetensors")
# Format 1's names. Those of the other parts are their classes', in snake case.
_RENAMED = {
    "ColorHistogram": "colour_histogram",
    "ColorMoments": "colour_moments",
    "WaveletTexture": "wavelet",
    "ImageTextEmbedding": "image_text",
    "KernelRidge": "ridge",
    "RelativeTermFrequency": "term_frequency",
}
_SHARED_STEPS = ("grey", "gradient", "palette", "colors", "cells")  # these have no settings
_KEYS = {
    r"^fusion\.((?:rule\.)*)state/(\d+)/0/": r"fusion.\1copies.\2.state/",
    r"\.features\.(\d+)\.": r".feature.\1.",
    r"state/first$": "perceptrons.weights.0",
    r"state/first_bias$": "perceptrons.biases.0",
    r"state/second$": "perceptrons.weights.1",
    r"state/second_bias$": "perceptrons.biases.1",
    r"state/": "",
}


def save_system(system: System, folder: Path) -> None:
    """Write a model. An earlier one in the folder stays whole until the new one is."""
    if (folder / MODEL_FILE).exists():
        _read_record(folder)  # refuses to replace a file that is not a model
    tensors = {key: value.cpu().contiguous().clone() for key, value in system.state_dict().items()}
    types = system.region_types
    if types:
        tensors["pictures"] = torch.from_numpy(bytes_to_rows([t.picture for t in types]))
        tensors["masks"] = torch.from_numpy(bytes_to_rows([t.mask for t in types]))
    content = save(tensors)
    weights = f"weights-{xxhash.xxh3_64_hexdigest(content)}.safetensors"
    with replacing(folder / weights) as partial:
        partial.write_bytes(content)
    record = {
        "format_version": FORMAT_VERSION,
        "hlf_version": version("hlf"),
        "weights": weights,
        "system": with_setting(system.spec(), "weights", portable),
        "versions": _versions(system),
        "resources": _resources(system),
        "region_types": [
            {"name": t.name, "path": PureWindowsPath(t.path).name, "label": t.label} for t in types
        ],
    }
    write_json(folder / MODEL_FILE, {**record, "checksum": digest(record)})
    for file in folder.iterdir():
        if _WEIGHTS.fullmatch(file.name) and file.name != weights:
            file.unlink()


def load_system(
    folder: Path, device: torch.device, *, trust_code: bool = False, backbone: str | None = None
) -> System:
    """Read a model. ``backbone`` says where its pretrained weights are on this machine."""
    folder = model_folder(folder)
    record = _read_record(folder)
    if record.pop("checksum", None) != digest(record):
        raise _damaged(folder, f"{MODEL_FILE} was changed after it was saved")
    name = _WEIGHTS.fullmatch(record["weights"])
    if not name or not (folder / name[0]).is_file():
        raise _damaged(folder, f"{record['weights']} is missing")
    content = (folder / name[0]).read_bytes()
    if xxhash.xxh3_64_hexdigest(content) != name[1]:
        raise _damaged(folder, f"{name[0]} is cut short or changed")
    if backbone and not record["resources"]:
        raise InputError(
            f"backbone={backbone} would change nothing: the model in {folder} uses no pretrained "
            "weights. Leave it out."
        )
    spec, tensors = record["system"], load(content)
    if record["format_version"] == 1:
        spec, tensors = _migrated(spec, tensors)
    spec = with_setting(spec, "weights", lambda w: found_again(w, record["resources"], backbone))
    system: System = build(spec, trust_code=trust_code)
    for part, here in _versions(system).items():
        if (saved := record.get("versions", {}).get(part, 1)) != here:
            raise InputError(
                f"The model in {folder} needs version {saved} of the descriptor {part}, and this "
                f"hlf has version {here}. Install hlf {record['hlf_version']}, or train it again."
            )
    if _resources(system) != record["resources"]:
        raise InputError(
            f"The model in {folder} was trained with other pretrained weights than those found "
            "here. Point backbone= at the original ones, or train it again."
        )
    if origins := record["region_types"]:
        pictures, masks = (rows_to_bytes(tensors.pop(k).numpy()) for k in ("pictures", "masks"))
        system.region_types = [
            RegionCutout(**origin, picture=picture, mask=mask)
            for origin, picture, mask in zip(origins, pictures, masks, strict=True)
        ]
    system.load_state_dict(tensors)
    return system.to(device)


def model_folder(folder: Path) -> Path:
    """The folder that holds ``model.json``, given that, the file, or the run folder around it."""
    for candidate in (folder.parent if folder.name == MODEL_FILE else folder, folder / "model"):
        if (candidate / MODEL_FILE).is_file():
            return candidate
    raise InputError(
        f"There is no model in {folder}: {MODEL_FILE} is missing. Give the model folder of a "
        "training run, such as runs/NAME/model."
    )


def model_checksum(folder: Path) -> str:
    return str(_read_record(model_folder(folder)).get("checksum"))


def _read_record(folder: Path) -> dict[str, Any]:
    try:
        record = json.loads((folder / MODEL_FILE).read_bytes())
        newer = record["format_version"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError) as error:
        raise _damaged(folder, f"{MODEL_FILE} is not a model's description") from error
    if newer:
        raise InputError(
            f"The model in {folder} has format version {record['format_version']}, newer than "
            f"the version {FORMAT_VERSION} that this hlf reads. Upgrade hlf."
        )
    return record


def _versions(system: System) -> dict[str, int]:
    parts = (part for feature in system.features for part in feature.descriptor.walk())
    return dict(filter(None, (registered(type(part)) for part in parts)))


def _resources(system: System) -> list[str]:
    parts = (part for descriptor in system.descriptors for part in descriptor.chain())
    return sorted({part.resources() for part in parts} - {""})


def _damaged(folder: Path, cause: str) -> InputError:
    return InputError(
        f"The model in {folder} is damaged: {cause}. Copy the whole folder again, or train again."
    )


def _migrated(system: Spec, tensors: dict[str, Tensor]) -> tuple[Spec, dict[str, Tensor]]:
    """A model of format 1, which names its parts by module paths, in the present format."""
    renamed, channels = {}, list(system["channels"])
    for key, value in tensors.items():
        if own := re.match(r"channels\.(.+)\.(?=detector\.|features\.\d)", key):
            key = f"channel.{channels.index(own[1])}.{key[own.end() :]}"
        for old, new in _KEYS.items():
            key = re.sub(old, new, key)
        renamed[key] = value
        if key.endswith("perceptrons.weights.0"):
            networks = value.new_tensor(value.shape[:2]).long()
            renamed[key.replace("perceptrons.weights.0", "networks")] = networks
    return rewritten(system, _named), renamed


def _named(part: Spec) -> Any:
    if not part["_target_"].startswith("hlf."):
        return part
    kind = part["_target_"].rpartition(".")[2]
    settings = {key: v for key, v in part.items() if key not in ("_target_", *_SHARED_STEPS)}
    name = _RENAMED.get(kind) or re.sub(r"\B(?=[A-Z])", "_", kind).lower()
    return settings if kind == "Schedule" else {"_target_": name, **settings}
