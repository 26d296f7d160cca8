"""Users' names and measured figures as they are shown."""

import math
import re

# Control codes would steer a terminal; lone surrogates stand for bytes that are not UTF-8.
_UNPRINTABLE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: object) -> str:
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(text))


def figure(value: float | None) -> str:
    """Three decimals, two digits of a value too small for them, and a dash for none."""
    if value is None or math.isnan(value):
        return "-"
    return f"{value:.1e}" if 0 < abs(value) < 0.0005 else f"{value:.3f}"
