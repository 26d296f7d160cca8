"""One video's shots and keyframes in the cache: a folder of JPEGs and a manifest."""

import json
import os
import re
import shutil
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import astuple, dataclass
from pathlib import Path
from threading import Event

from hlf.digests import digest
from hlf.errors import first_line
from hlf.extraction.cache.content import PassingTrouble, file_stamp, hash_file
from hlf.extraction.cache.folder import ABOUT
from hlf.extraction.videos.footage import keyframe_comment
from hlf.files import partial_name
from hlf.media.shortage import TOO_HUNGRY, raise_if_shortage
from hlf.media.shots import keyframes
from hlf.media.shots.keyframes import Keyframe, save_keyframes
from hlf.media.shots.reference import GivenShot
from hlf.media.video.containers import UnreadableVideoError
from hlf.media.video.decoding import Video

_MANIFEST = "shots.json"
_ATTEMPTS = 3


@dataclass(frozen=True)
class Entry:
    """``problem`` says why the video is damaged or unreadable, and is "" if it is neither."""

    keyframes: list[Keyframe]
    problem: str


@dataclass(frozen=True)
class Source:
    """A video to be read. Its ``stamp`` is from before it was hashed for its entry's ``folder``."""

    file: Path
    stamp: str
    given: list[GivenShot] | None
    folder: Path


def entry_folder(cache: Path, content_key: str, given: list[GivenShot] | None) -> Path:
    spans = [(shot.start, shot.end, shot.in_frames) for shot in given or ()]
    recipe = digest(keyframes.VERSION, spans)[:16]
    return cache.absolute() / "videos" / f"{content_key}-{recipe}"


def is_entry(folder: Path) -> bool:
    return re.fullmatch(r"[0-9a-f]{32}-[0-9a-f]{16}", folder.name) is not None


def content_tag(folder: Path) -> str:
    """Eight hex digits that follow an entry's video through renaming and new versions of hlf."""
    return folder.name[:8]


def load_entry(folder: Path) -> Entry | None:
    """The entry, if it is whole. Pictures are read only if they changed after the manifest."""
    with suppress(OSError):  # first, so that pruning spares it; a read-only cache serves too
        os.utime(folder)
    try:
        written_ns = (folder / _MANIFEST).stat().st_mtime_ns
        checksum, manifest = json.loads((folder / _MANIFEST).read_bytes())
        if checksum != digest(manifest):
            return None
        for name, (size, key) in manifest["pictures"].items():
            status = (folder / name).stat()
            if status.st_size != size:
                return None
            if status.st_mtime_ns >= written_ns and hash_file(folder / name).decode() != key:
                return None
    except (OSError, ValueError, TypeError):
        return None
    return Entry([Keyframe(*row) for row in manifest["keyframes"]], manifest["problem"])


def make_entry(source: Source, threads: int, stop: Event) -> Entry:
    """Decode a video into its folder, which appears whole or, after passing trouble, not at all."""
    file, folder = source.file, source.folder
    partial, earlier = partial_name(folder), None
    try:
        for _ in range(_ATTEMPTS):
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir(parents=True)
            entry, damage = _extract(Video(file, threads=threads, stop=stop), source, partial)
            if file_stamp(str(file)) != source.stamp:
                raise PassingTrouble(file)
            # To FFmpeg a failed read is damage too. So the bytes must be whole, and it must recur.
            if damage in ("", earlier):
                break
            if not folder.name.startswith(f"{hash_file(file).decode()}-"):
                raise PassingTrouble(file)
            earlier = damage
        else:
            raise PassingTrouble(file)
        manifest = {
            "keyframes": [astuple(keyframe) for keyframe in entry.keyframes],
            "problem": entry.problem,
            "pictures": {
                picture.name: (picture.stat().st_size, hash_file(picture).decode())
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
    except PassingTrouble as trouble:
        return Entry([], trouble.reason)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    return entry


def _extract(video: Video, source: Source, partial: Path) -> tuple[Entry, str]:
    """The entry, and what FFmpeg found wrong with the file."""
    given, comment = source.given, keyframe_comment(content_tag(source.folder))
    try:
        saved = save_keyframes(video, partial, given, comment)
    except UnreadableVideoError as error:
        raise_if_shortage(error)
        return Entry([], error.reason), error.reason
    except CancelledError:
        raise
    except Exception as error:  # no one video may stop the others
        if isinstance(error, OSError) and not type(error).__module__.startswith("av."):
            raise  # from writing to the cache
        raise_if_shortage(error)
        reason = TOO_HUNGRY if isinstance(error, MemoryError) else first_line(error).rstrip(".")
        raise PassingTrouble(video.path, reason) from error
    problems = [f"{video.damage}; the readable part is kept"] if video.damage else []
    if given and (lost := len(given) - len({keyframe.shot for keyframe in saved})):
        problems.append(f"{lost} of its given shots start after its end at {video.end_s:.1f} s")
    return Entry(saved, "; ".join(problems)), video.damage
