"""Pretrained weights on the Hugging Face hub, named ``owner/name`` or ``owner/name@revision``."""

import fnmatch
import logging
import shlex
from contextlib import suppress
from pathlib import Path

from hlf.errors import InputError, first_line

_WANTED = ["*.json", "model*.safetensors"]


def cached(weights: str, file: str) -> Path | None:
    """The folder of the hub's local cache that holds this file of a model. It asks no server."""
    import huggingface_hub as hub
    from huggingface_hub.errors import HFValidationError

    name, _, revision = weights.partition("@")
    with suppress(HFValidationError):
        found = hub.try_to_load_from_cache(name, file, revision=revision or None)
        return Path(found).parent if isinstance(found, str) else None
    return None


def download(weights: str) -> Path:
    """Say how large a model is, and then fetch its configs and safetensors."""
    import huggingface_hub as hub
    from huggingface_hub.errors import HFValidationError

    name, _, revision = weights.partition("@")
    chosen = revision or None
    try:
        files = [file.rfilename for file in hub.model_info(name, revision=chosen).siblings or ()]
        urls = (hub.hf_hub_url(name, f, revision=chosen) for f in fnmatch.filter(files, _WANTED[1]))
        megabytes = sum(hub.get_hf_file_metadata(url).size or 0 for url in urls) / 1e6
        logging.getLogger(__name__).warning(
            "Downloading %s from the Hugging Face hub: %s MB.", name, f"{megabytes:,.0f}"
        )
        return Path(hub.snapshot_download(name, revision=chosen, allow_patterns=_WANTED))
    except HFValidationError as error:
        raise InputError(
            f'The weights "{weights}" are neither a folder nor a name on the Hugging Face hub, '
            'such as "facebook/dinov2-small". Check the path.'
        ) from error
    except Exception as error:  # the network's errors have no common base across hub versions
        command = ["hf", "download", name, *["--revision", revision] * bool(revision)]
        raise InputError(
            f'The weights "{weights}" are not a folder, are not in the Hugging Face cache, and '
            f"could not be downloaded: {first_line(error)}\n"
            "Check the name. If this machine is offline, run this on one that is not:\n"
            f"  {shlex.join(command)} --local-dir FOLDER\n"
            "Then copy FOLDER here, and give its path as the weights."
        ) from error
