"""Finding pretrained weights, naming their version and loading them."""

import functools
import importlib.util
import inspect
import json
import mmap
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import torch
import xxhash
from safetensors import SafetensorError

from hlf.descriptors.backbones import hub
from hlf.errors import InputError, first_line
from hlf.files import user_path

CONFIG = "config.json"
_PREPROCESSOR, _PROCESSOR = "preprocessor_config.json", "processor_config.json"
_ONE_FILE, _SHARD_INDEX = "model.safetensors", "model.safetensors.index.json"
_LOADING = threading.RLock()
_remembered: list[Any] = []

P = ParamSpec("P")
T = TypeVar("T")


def once(load: Callable[P, T]) -> Callable[P, T]:
    """Remember results for the process. Threads that ask together wait for a single call."""
    remembered: Any = functools.cache(load)
    _remembered.append(remembered)

    @functools.wraps(load)
    def locked(*args: P.args, **kwargs: P.kwargs) -> T:
        with _LOADING:
            return remembered(*args, **kwargs)

    return locked


def forget() -> None:
    """Free the loaded networks, and look at the disk afresh."""
    for results in _remembered:
        results.cache_clear()


@once
def locate(weights: str, *also_needed: str) -> Path:
    """The folder that holds a model: ``weights`` itself, the hub's local cache, or a download."""
    folder = _local(weights, also_needed) or hub.download(weights)
    if missing := _missing(folder, also_needed):
        raise InputError(
            f'The model "{weights}" lacks {", ".join(missing)}. Name a model in the format of '
            "transformers, as save_pretrained writes it; weights are read from safetensors only."
        )
    return folder.resolve()


def is_here(weights: str) -> bool:
    """Whether a model can be loaded with no download."""
    return (folder := _local(weights, ())) is not None and not _missing(folder, ())


@once
def version(weights: str) -> str:
    """A digest of the files that decide what a model makes of an image, wherever they lie."""
    folder, digest = locate(weights), xxhash.xxh3_64()
    for name in (CONFIG, _preprocessor(folder), *tensor_files(folder)):
        with (
            (folder / name).open("rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
        ):
            digest.update(content)
    return digest.hexdigest()


@once
def read_json(path: Path) -> dict[str, Any]:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is not JSON: {error}. Fetch the model again.") from error


def vision_settings(weights: str) -> dict[str, Any]:
    """The image tower's part of the model's config. Values left at their defaults may be absent."""
    config = read_json(locate(weights) / CONFIG)
    return config.get("vision_config", config)


def image_settings(weights: str) -> dict[str, Any]:
    """How the model wants its pixels scaled."""
    settings = read_json(locate(weights) / _preprocessor(locate(weights)))
    return settings.get("image_processor", settings)


def tensor_files(folder: Path) -> list[str]:
    if (folder / _ONE_FILE).is_file() or not (folder / _SHARD_INDEX).is_file():
        return [_ONE_FILE]
    return sorted(set(read_json(folder / _SHARD_INDEX)["weight_map"].values()))


def load_tower(weights: str, tower: str) -> Any:
    """Load a model without its task head, in float32 on the CPU.

    Args:
        tower: ``"vision"`` or ``"text"``: the half to take if the model has two.
    """
    folder = locate(weights)
    with loading(weights) as transformers:
        config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
        if getattr(config, "quantization_config", None):
            raise ValueError("it is quantised, which needs kernels from elsewhere")
        config = getattr(config, f"{tower}_config", config)
        config._attn_implementation = None  # it may name a kernel on the hub, to fetch and run
        if hasattr(config, "mask_ratio"):  # a masked autoencoder would drop most patches
            config.mask_ratio = 0.0
        if type(config) not in transformers.MODEL_MAPPING and tower == "text":
            kind = transformers.SiglipTextModel
        else:
            kind = transformers.MODEL_MAPPING[type(config)]
        # Checkpoints of classifiers leave ViT's pooling layer out, and it would be random.
        optional = inspect.signature(kind).parameters.keys() & {"add_pooling_layer"}
        model, report = kind.from_pretrained(
            folder,
            config=config,
            dtype=torch.float32,
            use_safetensors=True,
            output_loading_info=True,
            **dict.fromkeys(optional, False),
        )
    if missing := sorted(report["missing_keys"]):
        raise InputError(
            f'The files of "{weights}" lack {len(missing)} of the tensors that its {CONFIG} calls '
            f"for, such as {missing[0]}. Fetch or save the model again."
        )
    return model.eval().requires_grad_(False)


@contextmanager
def loading(weights: str) -> Iterator[Any]:
    """Yield transformers, silenced: it would list the tensors of the parts that are left out."""
    import transformers

    log = transformers.logging
    verbosity, had_bars = log.get_verbosity(), log.is_progress_bar_enabled()
    log.set_verbosity_error()
    log.disable_progress_bar()
    try:
        yield transformers
    except (OSError, KeyError, ValueError, RuntimeError, ImportError, SafetensorError) as error:
        raise InputError(
            f'Cannot load the model "{weights}": {first_line(error)} Fetch it again if it is '
            "damaged. It must be of a kind that transformers has built in."
        ) from error
    finally:
        log.set_verbosity(verbosity)
        if had_bars:
            log.enable_progress_bar()


def _local(weights: str, also_needed: tuple[str, ...]) -> Path | None:
    if importlib.util.find_spec("transformers") is None:
        raise InputError(
            f'The model "{weights}" needs the transformers package. '
            'In hlf\'s folder, run: pip install ".[pretrained]"'
        )
    if user_path(weights).is_dir():
        return user_path(weights)
    cached = hub.cached(weights, CONFIG)
    return cached if cached and not _missing(cached, also_needed) else None


def _preprocessor(folder: Path) -> str:
    """Since transformers 5, a processor with a tokenizer saves the image's part within its own."""
    nested = not (folder / _PREPROCESSOR).exists() and (folder / _PROCESSOR).exists()
    return _PROCESSOR if nested else _PREPROCESSOR


def _missing(folder: Path, also_needed: tuple[str, ...]) -> list[str]:
    names = CONFIG, _preprocessor(folder), *tensor_files(folder), *also_needed
    paths = [folder / name for name in names]
    return [path.name for path in paths if not (path.is_file() and path.stat().st_size)]
