"""The further copies that cameras keep of a clip or a photo."""

import os
import re
from collections.abc import Collection

from hlf.media.endings import IMAGE_SUFFIXES, PROXY_SUFFIXES, RAW_SUFFIXES, VIDEO_SUFFIXES

# A copy's folder and stem, and the folders beside that one in which its clip may lie.
_LAYOUTS = (
    (r"(?:sub|thmbnl)/([^/]+)[st]\d\d", ("clip/",)),  # Sony's M4ROOT and XDROOT
    (r"(?:icon|proxy)/([^/]+)", ("video/", "avclip/")),  # Panasonic P2
    (r"prox(?:y|ies)/([^/]+?)(?:_proxy)?", ("",)),  # Blackmagic, and editing programs
)


def proxies_among(files: Collection[str]) -> set[str]:
    """The low-resolution copies and thumbnails of clips. Without its clip, a copy is none."""
    proxies = {file for file in files if file.lower().endswith(PROXY_SUFFIXES)}
    clips = {_stem(file) for file in files if file.lower().endswith(VIDEO_SUFFIXES)}
    for file in files if clips else ():
        root, *last = _stem(file).rsplit("/", 2)
        for layout, homes in _LAYOUTS:
            copy = re.fullmatch(layout, "/".join(last))
            if copy and any(f"{root}/{home}{copy[1]}" in clips for home in homes):
                proxies.add(file)
    return proxies


def raw_twins_among(files: Collection[str]) -> set[str]:
    """The raw files of photos that the camera also saved developed, under the same name."""
    raws = {file for file in files if file.lower().endswith(RAW_SUFFIXES)}
    others = (file for file in files if file not in raws and file.lower().endswith(IMAGE_SUFFIXES))
    developed = set(map(_stem, others)) if raws else set()
    return {file for file in raws if _stem(file) in developed}


def _stem(file: str) -> str:
    return file.rpartition(".")[0].lower().replace(os.sep, "/")
