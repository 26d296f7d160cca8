"""Finding pretrained weights, naming their version and loading them."""

import functools
import importlib.util
import inspect
import json
import mmap
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import torch
import xxhash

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
            f'The model "{weights}" lacks {", ".join(missing)}. Name a model as save_pretrained '
            "or timm's save_for_hf writes it; weights are read from safetensors only."
        )
    return folder.resolve()


def is_here(weights: str) -> bool:
    """Whether a model can be loaded with no download."""
    return (folder := _local(weights, ())) is not None and not _missing(folder, ())


@once
def version(weights: str) -> str:
    """A digest of a model's files, wherever they lie."""
    folder, digest = locate(weights), xxhash.xxh3_64()
    for name in _files(folder):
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
        raise InputError(f"Cannot load {path}: {error}. Fetch the model again.") from error


def vision_settings(weights: str) -> dict[str, Any]:
    """The image tower's part of the model's config. Values left at their defaults may be absent."""
    config = read_json(locate(weights) / CONFIG)
    return config.get("vision_config", config)


def is_timm(config: dict[str, Any]) -> bool:
    return "architecture" in config  # transformers has "architectures"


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


def load_timm(weights: str, side: int) -> Any:
    """Load a model for frames of this side. It keeps its head, so that timm checks every tensor."""
    config = vision_settings(weights)
    is_fixed = config.get("pretrained_cfg", config).get("fixed_input_size")
    size = {"img_size": side} if is_fixed else {}
    with _library("timm", weights, f", and take backbone.side={side}") as timm:
        model = timm.create_model(f"local-dir:{locate(weights)}", pretrained=True, **size)
        features = model.eval().requires_grad_(False).forward_features(torch.ones(1, 3, side, side))
        if not isinstance(features, torch.Tensor) or features[0].numel() < 4 * model.num_features:
            raise ValueError("it gives no grid of patches")
    return model


@contextmanager
def loading(weights: str) -> Iterator[Any]:
    """Yield transformers, silenced: it would list the tensors of the parts that are left out."""
    with _library("transformers", weights) as transformers, ExitStack() as undo:
        log = transformers.logging
        undo.callback(log.set_verbosity, log.get_verbosity())
        if log.is_progress_bar_enabled():
            undo.callback(log.enable_progress_bar)
        log.set_verbosity_error()
        log.disable_progress_bar()
        yield transformers


@contextmanager
def _library(name: str, weights: str, condition: str = "") -> Iterator[Any]:
    _require(name, weights)
    try:
        yield importlib.import_module(name)
    except MemoryError:
        raise
    except Exception as error:  # a bad file or size raises anything from asserts to KeyError
        raise InputError(
            f'Cannot load the model "{weights}": {first_line(error)} Fetch it again if it is '
            f"damaged. It must be one of the kinds built into {name}{condition}."
        ) from error


def _require(package: str, weights: str) -> None:
    if importlib.util.find_spec(package) is None:
        raise InputError(
            f'The model "{weights}" needs the {package} package. '
            'In hlf\'s folder, run: pip install ".[pretrained]"'
        )


def _local(weights: str, also_needed: tuple[str, ...]) -> Path | None:
    _require("transformers", weights)
    if user_path(weights).is_dir():
        return user_path(weights)
    cached = hub.cached(weights, CONFIG)
    return cached if cached and not _missing(cached, also_needed) else None


def _preprocessor(folder: Path) -> str:
    """Since transformers 5, a processor with a tokenizer saves the image's part within its own."""
    nested = not (folder / _PREPROCESSOR).exists() and (folder / _PROCESSOR).exists()
    return _PROCESSOR if nested else _PREPROCESSOR


def _files(folder: Path) -> list[str]:
    """Those that decide what a model makes of an image."""
    if (folder / CONFIG).is_file() and is_timm(read_json(folder / CONFIG)):
        return [CONFIG, _ONE_FILE]
    return [CONFIG, _preprocessor(folder), *tensor_files(folder)]


def _missing(folder: Path, also_needed: tuple[str, ...]) -> list[str]:
    paths = [folder / name for name in (*_files(folder), *also_needed)]
    return [path.name for path in paths if not (path.is_file() and path.stat().st_size)]
