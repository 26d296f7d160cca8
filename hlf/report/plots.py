"""Figures as PNG files."""

from __future__ import annotations

import itertools
import math
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hlf.files import replacing
from hlf.report.text import figure, printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_INK, _MUTED, _RULE = "#181a20", "#656974", "#e4e4e1"
_COLOURS = (
    "#3c56e0", "#e8772e", "#1f9d6b", "#d63a52", "#8f5bd6",
    "#18a5c4", "#c9a008", "#d867b0", "#8a6248", "#7d8595",
)  # fmt: skip
_MARKERS = "osD"
_THIN: dict[str, Any] = {"linewidth": 1.2, "alpha": 0.8}
_MAX_NAMED_LINES = 24
_MAX_NAME = 40
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # users' names may hold dollar signs
    "text.usetex": False,
    "text.color": _INK,
    "font.size": 10,
    "axes.axisbelow": True,
    "axes.edgecolor": _RULE,
    "axes.labelcolor": _MUTED,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlepad": 12,
    "axes.titleweight": "bold",
    "grid.color": _RULE,
    "legend.frameon": False,
    "xtick.color": _RULE,
    "ytick.color": _RULE,
    "xtick.labelcolor": _MUTED,
    "ytick.labelcolor": _MUTED,
}


def plot_recall_precision(path: Path, curves: Mapping[str, Sequence[float]]) -> None:
    """Each concept's interpolated precision at evenly spaced recalls from 0 to 1, and the mean."""
    known = {name: np.array(curve, dtype=float) for name, curve in curves.items()}
    known = {name: curve for name, curve in known.items() if np.isfinite(curve).any()}
    with _axes(path, "Interpolated recall and precision") as axes:
        lines = []
        for (name, curve), look in zip(known.items(), _looks(len(known)), strict=False):
            recall = np.linspace(0, 1, len(curve))
            style = _THIN | look if len(known) > 1 else look
            lines.append((name, axes.plot(recall, curve, **style)[0]))
        lines = lines if len(lines) <= _MAX_NAMED_LINES else []
        if len(known) > 1:
            mean = np.mean([*known.values()], axis=0)
            lines.insert(0, ("mean", axes.plot(recall, mean, "o-", color=_INK, linewidth=2.6)[0]))
        axes.set(xlabel="Recall", ylabel="Precision", xlim=(-0.01, 1.01), ylim=(-0.01, 1.02))
        axes.grid()
        _legend(axes, lines)


def plot_bars(path: Path, values: Mapping[str, float | None], measure: str) -> None:
    """A bar per concept, in the order given, and a line at the mean of those that have a value."""
    lengths = np.array([*values.values()], dtype=float)
    with _axes(path, f"{measure} by concept", height=1.5 + min(0.28 * len(values), 150)) as axes:
        bars = axes.barh(range(len(values)), np.nan_to_num(lengths), 0.68, color=_COLOURS[0])
        backing = {"facecolor": "white", "edgecolor": "none", "pad": 1}
        axes.bar_label(bars, [*map(figure, lengths)], padding=4, fontsize=9, bbox=backing)
        axes.set_yticks(range(len(values)), [*map(_name, values)], color=_INK)
        axes.set(xlabel=printable(measure), ylim=(len(values) - 0.3, -0.7))
        axes.set_xlim(0, 1.1 * np.nanmax([*lengths, 0.01]))
        axes.grid(axis="x")
        if np.isfinite(lengths).sum() > 1:
            mean = np.nanmean(lengths)
            axes.axvline(mean, color=_INK, linestyle=(0, (4, 3)), linewidth=1)
            axes.set_title(f"mean {figure(mean)}", loc="right", fontsize=10, fontweight="normal")


def plot_lines(
    path: Path,
    x: Sequence[Any],
    lines: Mapping[str, Sequence[float]],
    *,
    xlabel: str,
    ylabel: str,
    spread: Mapping[str, Sequence[float]] | None = None,
    title: str = "",
) -> None:
    """Lines over numbers or categories. NaN leaves a gap; ``spread`` reaches to both sides."""
    with _axes(path, title) as axes:
        at = _place(axes, list(x))
        order = np.argsort(at, kind="stable")
        drawn = []
        for (name, values), look in zip(lines.items(), _looks(len(lines)), strict=False):
            y = np.array(values, dtype=float)[order]
            drawn.append((name, axes.plot(at[order], y, markevery=len(at) // 25 + 1, **look)[0]))
            if spread and name in spread:
                reach = np.array(spread[name], dtype=float)[order]
                band = {"color": look["color"], "alpha": 0.13, "linewidth": 0}
                axes.fill_between(at[order], y - reach, y + reach, **band)
        axes.set(xlabel=printable(xlabel), ylabel=printable(ylabel))
        axes.grid()
        _legend(axes, drawn)


def _place(axes: Axes, x: list[Any]) -> np.ndarray:
    """Where each value of ``x`` lies on the horizontal axis, which is set up to suit them."""
    if not all(isinstance(v, Real) and not isinstance(v, bool) and math.isfinite(v) for v in x):
        names = [*map(_name, x)]
        slanted: dict[str, Any] = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"}
        axes.set_xticks(range(len(x)), names, **slanted if len("".join(names)) > 50 else {})
        return np.arange(len(x))
    at = np.array(x, dtype=float)
    if 0 < len(at) <= 12:
        if 0 < 20 * at.min() <= at.max():
            axes.set_xscale("log")
            axes.minorticks_off()
        axes.set_xticks(at, [f"{value:g}" for value in at])
    return at


def _looks(lines: int) -> Iterable[dict[str, Any]]:
    """A distinct colour and marker per line; all faint when there are too many to tell apart."""
    if lines > _MAX_NAMED_LINES:
        return itertools.repeat({"color": "#b4bce8", "linewidth": 0.8})
    pairs = itertools.product(_MARKERS, _COLOURS)
    return ({"color": colour, "marker": marker, "markersize": 4} for marker, colour in pairs)


def _legend(axes: Axes, lines: Sequence[tuple[str, Any]]) -> None:
    if 0 < len(lines) <= _MAX_NAMED_LINES + 1:
        legend = axes.legend(
            [line for _, line in lines],
            ["name"] * len(lines),  # older matplotlib drops those that start with an underscore
            loc="upper left",
            bbox_to_anchor=(1.01, 1),
            fontsize=9,
            labelspacing=0.35,
        )
        for text, (name, _) in zip(legend.get_texts(), lines, strict=True):
            text.set_text(_name(name))


def _name(value: object) -> str:
    name = printable(value)
    half = _MAX_NAME // 2
    return name if len(name) <= _MAX_NAME else f"{name[:half]}\N{HORIZONTAL ELLIPSIS}{name[-half:]}"


@contextmanager
def _axes(path: Path, title: str, height: float = 4.8) -> Iterator[Axes]:
    """Yield axes to draw on, and then save them."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        canvas = Figure(figsize=(8, height), layout="constrained")
        axes = canvas.subplots()
        axes.set_title(printable(title))
        yield axes
        with replacing(path) as partial:
            canvas.savefig(partial, format="png", dpi=140)
