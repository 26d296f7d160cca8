"""Figures as PNG files."""

import itertools
import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hlf.files import replacing
from hlf.report.text import figure, printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MEAN = "mean of concepts"  # the name of the line that is drawn bold
_INK, _MUTED, _RULE = "#181a20", "#656974", "#e4e4e1"
_COLOURS = (
    "#3c56e0", "#e8772e", "#1f9d6b", "#d63a52", "#8f5bd6",
    "#18a5c4", "#c9a008", "#d867b0", "#8a6248", "#7d8595",
)  # fmt: skip
_MARKERS = "osD"
_FAINT: dict[str, Any] = {"color": "#b4bce8", "linewidth": 0.8}
_BOLD: dict[str, Any] = {"color": _INK, "marker": "o", "linewidth": 2.6, "zorder": 3}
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
    "legend.fontsize": 9,
    "legend.frameon": False,
    "legend.labelspacing": 0.35,
    "legend.loc": "upper left",
    "xtick.color": _RULE,
    "ytick.color": _RULE,
    "xtick.labelcolor": _MUTED,
    "ytick.labelcolor": _MUTED,
}


def plot_recall_precision(path: Path, curves: Mapping[str, Sequence[float]]) -> None:
    """Each concept's interpolated precision at evenly spaced recalls from 0 to 1, and the mean."""
    known = {name: np.array(curve, dtype=float) for name, curve in curves.items()}
    known = {name: curve for name, curve in known.items() if np.isfinite(curve).any()}
    if len(known) > 1:
        known = {MEAN: np.mean([*known.values()], axis=0), **known}
    recall = np.linspace(0, 1, max(map(len, curves.values()))).tolist()
    title = "Interpolated recall and precision"
    plot_lines(path, recall, known, xlabel="Recall", ylabel="Precision", title=title, whole=True)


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
    lines: Mapping[str, Any],
    *,
    xlabel: str,
    ylabel: str,
    spread: Mapping[str, Sequence[float]] | None = None,
    title: str = "",
    whole: bool = False,
) -> None:
    """Lines over numbers or categories. NaN leaves a gap; ``spread`` reaches to both sides.

    With ``whole``, the vertical axis runs from 0 to 1.
    """
    is_crowded = len(lines.keys() - {MEAN}) > _MAX_NAMED_LINES
    looks: Iterator[dict[str, Any]] = (
        {"color": colour, "marker": marker, "markersize": 4, "linewidth": 1.2}
        for marker, colour in itertools.product(_MARKERS, _COLOURS)
    )
    with _axes(path, title) as axes:
        at = _place(axes, list(x))
        order = np.argsort(at, kind="stable")
        named = {}
        for name, values in lines.items():
            look = _BOLD if name == MEAN else _FAINT if is_crowded else next(looks)
            y = np.array(values, dtype=float)[order]
            (line,) = axes.plot(at[order], y, markevery=len(at) // 25 + 1, **look)
            if look is not _FAINT:
                named[name] = line
            if spread and name in spread:
                reach = np.array(spread[name], dtype=float)[order]
                band = {"color": look["color"], "alpha": 0.13, "linewidth": 0}
                axes.fill_between(at[order], y - reach, y + reach, **band)
        axes.set(xlabel=printable(xlabel), ylabel=printable(ylabel))
        axes.set_ylim((-0.01, 1.02) if whole else None)
        axes.grid()
        if named:  # under stand-in names, as older matplotlib drops those that start with "_"
            legend = axes.legend(named.values(), ["name"] * len(named), bbox_to_anchor=(1.01, 1))
            for text, name in zip(legend.get_texts(), named, strict=True):
                text.set_text(_name(name))


def _place(axes: "Axes", x: list[Any]) -> np.ndarray:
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


def _name(value: object) -> str:
    name = printable(value)
    half = _MAX_NAME // 2
    return name if len(name) <= _MAX_NAME else f"{name[:half]}\N{HORIZONTAL ELLIPSIS}{name[-half:]}"


@contextmanager
def _axes(path: Path, title: str, height: float = 4.8) -> Iterator["Axes"]:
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
