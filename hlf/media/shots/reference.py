"""TRECVID's master shot references: MPEG-7 XML, .msb and V3C's .tsv, with collection.xml."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path, PureWindowsPath
from xml.etree.ElementTree import Element

from defusedxml import DefusedXmlException, ElementTree

from hlf.errors import InputError
from hlf.files import safe_name
from hlf.text import SizeLimit, read_bytes

LIMIT = SizeLimit(64 * 2**20, "64 MiB for a file of a shot reference. Check that it is one.")
SUFFIXES = (".mp7.xml", ".msb", ".msb.csv", ".tsv")  # in order of preference

_TIME_POINT = re.compile(r"T(\d\d?):(\d\d):(\d\d)(?::(\d{1,12})F([1-9]\d{0,11}))?")
_DURATION = re.compile(
    r"P(?:0+D)?T(?:(\d{1,9})H)?(?:(\d{1,9})M)?(?:(\d{1,9})S)?"
    r"(?:(\d{1,12})N(?=[1-9]))?(?:([1-9]\d{0,11})F)?"
)


@dataclass(frozen=True)
class GivenShot:
    """A shot from ``start`` up to but not including ``end``, in seconds or in frames from 0."""

    id: str
    start: float
    end: float
    in_frames: bool = False


class ShotReference:
    """A folder, searched at any depth, of files that each list one video's shots; or one file."""

    def __init__(self, path: Path) -> None:
        if not path.exists():
            raise InputError(f"The shot reference {path} does not exist. Check reference=.")
        if _is_collection(path) and path.is_file():
            path = path.parent
        nearby = sorted(path.rglob("*") if path.is_dir() else path.parent.iterdir())
        nearby = [file for file in nearby if not file.name.startswith(".") and file.is_file()]
        self._files: dict[str, list[Path]] = defaultdict(list)
        for suffix in SUFFIXES:
            for file in nearby if path.is_dir() else [path]:
                if file.name.lower().endswith(suffix):
                    self._files[file.name[: -len(suffix)].casefold()].append(file)
        if not self._files:
            raise InputError(f"{path} holds no shot reference: no {', '.join(SUFFIXES)} file.")
        # From 2005 to 2007 the file of video 93 was called TRECVID2007_93.
        for name in list(self._files):
            if numbered := re.fullmatch(r"trecvid\d{4}_(\d+)", name):
                self._files.setdefault(numbered[1], self._files[name])
        self._ids = dict(pair for file in filter(_is_collection, nearby) for pair in _ids(file))

    def shots_of(self, video: Path) -> list[GivenShot] | None:
        """The shots of a video, found by its file name; None if the reference lacks it."""
        name, stem = video.name.casefold(), video.stem.casefold()
        video_id = self._ids.get(name) or self._ids.get(stem) or video.stem
        named = (self._files.get(key) for key in (video_id.casefold(), name, stem))
        if not (files := next(filter(None, named), None) or self._by_media_uri.get(stem)):
            return None
        if files[0].name.lower().endswith(".xml"):
            shots = list(_mpeg7_shots(files[0]))
        else:
            shots = _listed_shots(files[0], safe_name(video_id), video.stem)
        if not shots:
            raise InputError(f"{files[0]} lists no shots. Mend or remove it.")
        if (common := Counter(shot.id for shot in shots).most_common(1)[0])[1] > 1:
            raise InputError(f"{files[0]} has several shots called {common[0]}. Keep one.")
        return shots

    @cached_property
    def _by_media_uri(self) -> dict[str, list[Path]]:
        """MPEG-7 files name their video themselves, which serves where collection.xml is absent."""
        return {
            _stem(uri.text or ""): [file]
            for file in sorted({files[0] for files in self._files.values()})
            if file.name.lower().endswith(".xml")
            for uri in _read_xml(file).iterfind(".//{*}MediaUri")
        }


def _is_collection(file: Path) -> bool:
    return file.name.lower().endswith(".xml") and "collection" in file.name.lower()


def _stem(name: str) -> str:
    return PureWindowsPath(name.strip()).stem.casefold()


def _ids(collection: Path) -> Iterator[tuple[str, str]]:
    """Each video's id, by file name and also by stem, since videos get transcoded."""
    for number, entry in enumerate(_read_xml(collection).iterfind(".//{*}VideoFile"), 1):
        video_id, name = (entry.findtext("{*}" + tag, "").strip() for tag in ("id", "filename"))
        if not (video_id and name):
            raise InputError(f"{collection}: VideoFile {number} needs an <id> and a <filename>.")
        video_id = re.sub(r"^TRECVID\d{4}_", "", video_id)
        yield PureWindowsPath(name).name.casefold(), video_id
        yield _stem(name), video_id


def _read_xml(file: Path) -> Element:
    # A collection.xml in circulation opens with <?xml version"1.0" encoding="UTF-8">.
    content = re.sub(rb'^<\?xml version"[^>]*>', b"", read_bytes(file, LIMIT))
    try:
        return ElementTree.fromstring(content)
    except DefusedXmlException as error:
        raise InputError(
            f"{file} declares XML entities, which hlf refuses. Remove them."
        ) from error
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"{file} is not well-formed XML: {error}. Mend it.") from error


def _mpeg7_shots(file: Path) -> Iterator[GivenShot]:
    """The outermost segments that have a time. Those within them are subshots."""
    waiting = [_read_xml(file)]
    while waiting:
        element = waiting.pop()
        point = element.findtext("{*}MediaTime/{*}MediaTimePoint")
        if element.tag.rpartition("}")[2] != "VideoSegment" or point is None:
            waiting += reversed(element)
            continue
        shot_id = element.get("id", "").strip()
        duration = element.findtext("{*}MediaTime/{*}MediaDuration", "")
        start_s, length_s = _seconds(_TIME_POINT, point), _seconds(_DURATION, duration)
        if start_s is None or length_s is None or not re.fullmatch(r"\S+", shot_id):
            raise InputError(
                f'{file}: segment "{shot_id}" starts at "{point}" and lasts "{duration}". It needs '
                "an id without spaces, a time like T00:00:42:13F25 and a duration like PT13S15N25F."
            )
        yield GivenShot(shot_id, round(start_s, 6), round(start_s + length_s, 6))


def _seconds(pattern: re.Pattern[str], text: str) -> float | None:
    if not (match := pattern.fullmatch(text.strip())):
        return None
    hours, minutes, seconds, fractions, per_second = (int(part or 0) for part in match.groups())
    return 3600 * hours + 60 * minutes + seconds + fractions / (per_second or 1)


def _listed_shots(file: Path, video_id: str, stem: str) -> list[GivenShot]:
    """Rows of two frame numbers (.msb), of frames and times (V3C), or with ids as well (LDC)."""
    rows: list[tuple[list[str], list[float]]] = []
    text = read_bytes(file, LIMIT).decode("utf-8-sig", "replace")  # any prose on top is Latin-1
    for number, line in enumerate(text.splitlines(), 1):
        cells = re.findall(r'[^\s,;"]+', line)
        names, values = (cells[:2], cells[2:]) if len(cells) == 6 else ([], cells)
        numbers = [float(v) for v in values if re.fullmatch(r"\d{1,12}(\.\d*)?([eE]-\d+)?", v)]
        if not cells or not (rows or len(numbers) == len(values) or cells[0][0] in "-0123456789"):
            continue
        width = len(rows[0][0]) + len(rows[0][1]) if rows else len(cells)
        if not (len(cells) == width in (2, 4, 6) and len(numbers) == len(values)):
            raise InputError(
                f'{file}, line {number}: cannot read "{line[:80]}". Every row needs a first and '
                "a last frame, or else startframe, starttime, endframe and endtime."
            )
        if width == 4:  # as the others: frames, then times
            numbers[1:3] = numbers[2], numbers[1]
        if any(start > end for start, end in zip(numbers[::2], numbers[1::2], strict=True)):
            raise InputError(f"{file}, line {number}: the shot ends before it starts. Mend it.")
        rows.append((names, numbers))

    if rows and rows[0][0]:
        own = [row for row in rows if stem in (row[0][0], row[0][1].rpartition("_")[0])]
        return [GivenShot(names[1], numbers[2], numbers[3]) for names, numbers in own or rows]
    ids = [f"shot{video_id}_{position}" for position in range(1, len(rows) + 1)]
    if rows and len(rows[0][1]) == 4:
        spans = _v3c_spans([numbers for _, numbers in rows])
        return [GivenShot(name, *span) for name, span in zip(ids, spans, strict=True)]
    return [
        GivenShot(name, first, last + 1, in_frames=True)
        for name, (_, (first, last)) in zip(ids, rows, strict=True)
    ]


def _v3c_spans(rows: list[list[float]]) -> Iterator[tuple[float, float]]:
    """Count from frame 0's time, and include the last frame unless the next shot begins with it."""
    origin_s = rows[0][2] if rows[0][0] == 0 else 0.0
    frame_s = (rows[-1][3] - origin_s) / rows[-1][1] if rows[-1][1] else 0.0
    for (_, _, start_s, end_s), (_, _, next_s, _) in pairwise([*rows, [math.inf] * 4]):
        end_s = next_s if end_s <= next_s < end_s + 1.5 * frame_s else end_s + frame_s
        yield round(start_s - origin_s, 6), round(end_s - origin_s, 6)
