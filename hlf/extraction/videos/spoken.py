"""The words that are spoken in each keyframe's shot."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from hlf.collection import Collection
from hlf.errors import InputError
from hlf.media.video.subtitles import Transcript, embedded_cues, find_subtitles, read_cues


def add_transcripts(collection: Collection, links: Mapping[Path, Path] | None = None) -> Collection:
    """Fill empty ``text`` with the words between ``start_s`` and ``end_s`` of ``source``.

    Args:
        links: Further names of the sources, beside which subtitles may lie instead.
    """
    table, links = collection.keyframes, links or {}
    text = table["text"].to_numpy(dtype=object, copy=True)
    spans = table[["start_s", "end_s"]].to_numpy(dtype=float)
    rows_of = defaultdict(list)
    for row, source in enumerate(table["source"]):
        if source and not text[row] and not np.isnan(spans[row]).any():
            rows_of[Path(source)].append(row)
    found, silent, notes = find_subtitles([*rows_of, *links.values()]), [], [*collection.notes]
    for source, rows in rows_of.items():
        files = dict.fromkeys(found[links.get(source, source)] + found[source])
        if transcript := _first_with_words(source, list(files), notes):
            text[rows] = [transcript.between(*spans[row]) for row in rows]
        else:
            silent.append(source.name)
    if silent:
        notes.append(
            f"{len(silent)} of {len(rows_of)} videos, such as {silent[0]}, have no subtitles with "
            "words, in a .srt or .vtt file beside them or as a track of text."
        )
    keyframes = table.assign(text=pd.Series(text, dtype=object))
    return replace(collection, keyframes=keyframes, notes=tuple(notes))


def _first_with_words(video: Path, files: list[Path], notes: list[str]) -> Transcript | None:
    for file in (*files, video):
        try:
            cues = embedded_cues(video) if file == video else read_cues(file, notes)
        except InputError as error:
            notes.append(f"{error} Its words are left out.")
            continue
        if transcript := Transcript(cues):
            return transcript
    return None
