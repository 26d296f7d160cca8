"""Text from the bytes of a table or of subtitles, in whatever encoding they were saved."""

from pathlib import Path

from hlf.errors import InputError

# What editors and spreadsheets save. Among all that chardet knows, plain ASCII can pass for HZ.
_SAVED_AS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *(f"cp{page}" for page in (874, 932, 949, *range(1250, 1259))),
    *("gb18030", "big5"),
)


def decode(content: bytes, path: Path, notes: list[str]) -> tuple[str, str]:
    """The text of the file ``path`` and its codec's name. Any but UTF-8 is named in ``notes``."""
    import chardet

    encoding = chardet.detect(
        content, max_bytes=len(content) + 1, include_encodings=_SAVED_AS, compat_names=False
    )["encoding"]
    try:
        text = content.decode(encoding := encoding or "utf-8")
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path} is not text in a known encoding. Save it again as UTF-8 (in a spreadsheet: "
            '"CSV UTF-8", or .xlsx).'
        ) from error
    if encoding not in ("ascii", "utf-8", "utf-8-sig"):
        notes.append(f"{path} is read as {encoding}. If its accents look wrong, save it as UTF-8.")
    return text, encoding
