"""One video's shots and keyframes in the cache: a folder of JPEGs and a manifest."""

from __future__ import annotations

import json
import os
import re
import shutil
from contextlib import suppress
from dataclasses import astuple, dataclass
from pathlib import Path
from threading import Event

from hlf.cache.content import hash_file
from hlf.cache.folder import ABOUT
from hlf.cache.versions import code_version, digest
from hlf.files import partial_name
from hlf.media import keyframes
from hlf.media.containers import UnreadableVideoError
from hlf.media.keyframes import Keyframe, save_keyframes
from hlf.media.shot_reference import GivenShot
from hlf.media.video import Video

_MANIFEST = "shots.json"


@dataclass(frozen=True)
class Entry:
    """``problem`` says why the video is damaged or unreadable, and is "" if it is neither."""

    keyframes: list[Keyframe]
    problem: str


def entry_folder(cache: Path, content_key: str, given: list[GivenShot] | None) -> Path:
    spans = [(shot.start, shot.end, shot.in_frames) for shot in given or ()]
    recipe = digest(code_version(keyframes), spans)[:16]
    return cache.absolute() / "videos" / f"{content_key}-{recipe}"


def is_entry(folder: Path) -> bool:
    return re.fullmatch(r"[0-9a-f]{32}-[0-9a-f]{16}", folder.name) is not None


def content_tag(folder: Path) -> str:
    """Eight hex digits that follow an entry's video through renaming and new versions of hlf."""
    return folder.name[:8]


def load_entry(folder: Path) -> Entry | None:
    """The entry, if it is whole. Pictures are read only if they changed after the manifest."""
    try:
        written_ns = (folder / _MANIFEST).stat().st_mtime_ns
        checksum, manifest = json.loads((folder / _MANIFEST).read_bytes())
        if checksum != digest(manifest):
            return None
        for name, (size, key) in manifest["pictures"].items():
            status = (folder / name).stat()
            if status.st_size != size:
                return None
            if status.st_mtime_ns >= written_ns and hash_file(str(folder / name)).decode() != key:
                return None
    except (OSError, ValueError, TypeError):
        return None
    with suppress(OSError):  # a read-only cache serves all the same
        os.utime(folder)
    return Entry([Keyframe(*row) for row in manifest["keyframes"]], manifest["problem"])


def make_entry(
    folder: Path, file: Path, given: list[GivenShot] | None, *, threads: int, stop: Event
) -> Entry:
    """Decode a video into ``folder``, which appears whole or not at all."""
    partial = partial_name(folder)
    partial.mkdir(parents=True)
    try:
        entry = _extract(Video(file, threads=threads, stop=stop), partial, given)
        manifest = {
            "keyframes": [astuple(keyframe) for keyframe in entry.keyframes],
            "problem": entry.problem,
            "pictures": {
                picture.name: (picture.stat().st_size, hash_file(str(picture)).decode())
                for picture in partial.iterdir()
            },
        }
        (partial / _MANIFEST).write_text(json.dumps([digest(manifest), manifest]))
        summary = f"{len(entry.keyframes)} keyframes of {file.name}"
        (partial / ABOUT).write_text(json.dumps({"summary": summary}))
        if load_entry(folder) is None:
            shutil.rmtree(folder, ignore_errors=True)
            try:
                partial.rename(folder)
            except OSError:
                if load_entry(folder) is None:  # else another job was a moment sooner
                    raise
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    return entry


def _extract(video: Video, folder: Path, given: list[GivenShot] | None) -> Entry:
    try:
        saved = save_keyframes(video, folder, given)
    except UnreadableVideoError as error:
        if not os.access(video.path, os.R_OK):  # no fact about the content, so not to be kept
            raise
        return Entry([], error.reason)
    problems = [f"{video.damage}; the readable part is kept"] if video.damage else []
    if given and (lost := len(given) - len({keyframe.shot for keyframe in saved})):
        problems.append(f"{lost} of its given shots start after its end at {video.end_s:.1f} s")
    return Entry(saved, "; ".join(problems))
