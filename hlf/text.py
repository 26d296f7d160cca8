"""Users' text: its files, its encodings, and names that differ only in how they were typed."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hlf.errors import InputError

# What editors and spreadsheets save. Among all that chardet knows, plain ASCII can pass for HZ.
# Baltic cp1257 is left out: chardet takes a quarter of short Western European tables for it.
_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
_CODE_PAGES = ("gb18030", "big5", *(f"cp{n}" for n in (874, 932, 949, *range(1250, 1257), 1258)))
# Digits and the bytes from "@" on can be part of a Chinese or Japanese character.
_NON_ASCII_WORD = re.compile(rb"(?<![0-9@-\xff])[0-9@-\x7f]*+[\x80-\xff][0-9@-\xff]*")
SAVE_AS_UTF8 = 'save it again as UTF-8 (in a spreadsheet: "CSV UTF-8").'


@dataclass(frozen=True)
class SizeLimit:
    """The most bytes that hlf reads of one kind of file, and the same in words for an error."""

    size: int
    stated: str

    def check(self, path: Path, size: int) -> None:
        if size > self.size:
            raise InputError(f"{path} holds {size / 1e6:,.0f} MB, over the limit of {self.stated}")


LABEL_LIMIT = SizeLimit(
    10**9, "1,000 MB for a label file. Split it, and list the parts: data.path=[a.csv,b.csv]."
)


def read_bytes(path: Path, limit: SizeLimit = LABEL_LIMIT) -> bytes:
    try:
        limit.check(path, path.stat().st_size)
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def read_text(path: Path, notes: list[str], limit: SizeLimit = LABEL_LIMIT) -> str:
    return decode(read_bytes(path, limit), path, notes)[0]


def caseless(name: str) -> str:
    """What is left of a name once letter case and the encoding of accents are set aside."""
    return unicodedata.normalize("NFC", name.strip().casefold())


def decode(content: bytes, path: Path, notes: list[str]) -> tuple[str, str]:
    """The text of the file ``path`` and its codec's name. Any but UTF-8 is named in ``notes``."""
    try:
        text = content.decode(encoding := _encoding(content))
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path} is not text in a known encoding. If it is text, {SAVE_AS_UTF8}"
        ) from error
    if encoding.startswith("utf-16"):
        notes.append(f"{path} is read as {encoding}.")
    elif not encoding.startswith("utf-8") and not text.isascii():
        notes.append(
            f"{path} is not UTF-8. Its encoding is taken to be {encoding}, which gives "
            f"{_examples(text)}. If that is misspelled, {SAVE_AS_UTF8}"
        )
    return text, encoding


def _encoding(content: bytes) -> str:
    import chardet

    options: dict[str, Any] = {"max_bytes": len(content) + 1, "compat_names": False}
    whole = chardet.detect(content, include_encodings=_UNICODE + _CODE_PAGES, **options)
    if (encoding := whole["encoding"] or "utf-8") in _UNICODE:
        return encoding
    # Rows of numbers would drown the few words that tell one code page from another.
    words = b" ".join(dict.fromkeys(_NON_ASCII_WORD.findall(content)))
    fits = chardet.detect_all(
        words, ignore_threshold=True, include_encodings=_CODE_PAGES, **options
    )
    # A word such as "forêt" fits Central Europe's page as well as the far commoner Western one.
    best = max(
        fits, key=lambda fit: fit["confidence"] * (1.5 if fit["encoding"] == "cp1252" else 1)
    )
    return best["encoding"] or encoding


def guesses(notes: Iterable[str]) -> list[str]:
    """Those of the notes that tell of a guessed encoding, which may be why a name is not found."""
    return [note for note in notes if note.endswith(SAVE_AS_UTF8)]


def _examples(text: str) -> str:
    """A word for each of the first letters beyond ASCII, by which a user can check the guess."""
    words = []
    for letter in list(dict.fromkeys(re.sub(r"[\0-\x7f]+", "", text)))[:8]:
        at = text.index(letter)
        nearby = re.findall(r"[\w\x80-\U0010ffff]+", text[max(at - 15, 0) : at + 15])
        words.append(next(word for word in nearby if letter in word))
    return ", ".join(f'"{word}"' for word in dict.fromkeys(words))
