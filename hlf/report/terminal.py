"""Notes and progress on stderr, and tables on stdout."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

from rich import box
from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Table
from rich.text import Text

from hlf.observer import Observer
from hlf.report.text import figure, printable

if TYPE_CHECKING:
    import pandas as pd

BAR_AFTER_S = 0.5
LINE_EVERY_S = 15.0
_MEASURES = {
    "ap": "AP",
    "inf_ap": "infAP",
    "xinf_ap": "xinfAP",
    "chance": "chance",
    "val_ap": "val AP",
    "precision": "precision",
    "recall": "recall",
    "threshold": "threshold",
    "positives": "positives",
}
_GAP, _PAD = 2, "\N{NO-BREAK SPACE}"
_NARROWEST_NAME = 12

Advance = Callable[[int], None]


class _Bars(Progress):
    """Shows only the tasks that have lasted."""

    def get_renderables(self) -> Iterable[RenderableType]:
        yield self.make_tasks_table(t for t in self.tasks if (t.elapsed or 0) >= BAR_AFTER_S)


class Terminal(Observer):
    """Shows bars in a terminal, and an occasional plain line in a log."""

    def __init__(self) -> None:
        self._console = Console(stderr=True, force_jupyter=False)
        self._lock = threading.Lock()
        self._bars = _Bars(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            TimeRemainingColumn(),
            console=self._console,
            transient=True,
            redirect_stdout=False,  # it would end up on stderr
            refresh_per_second=5,
        )

    def note(self, message: str) -> None:
        self._console.print(Text(printable(message)), soft_wrap=True)

    def progress(self, description: str, total: int) -> AbstractContextManager[Advance]:
        # Jupyter claims to be a terminal, but would keep every frame of a bar.
        is_live = self._console.is_interactive and not Console().is_jupyter
        return (self._bar if is_live else self._lines)(printable(description), total)

    @contextmanager
    def _bar(self, description: str, total: int) -> Iterator[Advance]:
        with self._lock:
            task = self._bars.add_task(description, total=total)
            self._bars.start()
        try:
            yield lambda done: self._bars.advance(task, done)
        finally:
            with self._lock:
                self._bars.remove_task(task)
                if not self._bars.tasks:
                    self._bars.stop()

    @contextmanager
    def _lines(self, description: str, total: int) -> Iterator[Advance]:
        finished, shown_at = 0, time.monotonic()

        def advance(done: int) -> None:
            nonlocal finished, shown_at
            with self._lock:
                finished += done
                if time.monotonic() - shown_at >= LINE_EVERY_S:
                    shown_at = time.monotonic()
                    self.note(f"{description}: {finished:,} of {total:,}")

        yield advance


def print_metrics(metrics: Mapping[str, Any]) -> None:
    """Print the contents of ``metrics.json``."""
    concepts = metrics["concepts"]
    keys = [key for key in _MEASURES if any(key in own for own in concepts.values())]
    rows = [[name, *(_cell(own.get(key)) for key in keys)] for name, own in concepts.items()]
    means = [_cell(metrics[f"mean_{key}"]) if f"mean_{key}" in metrics else "" for key in keys]
    header = ["concept", *(_MEASURES[key] for key in keys)]
    _print(header, rows, footer=["mean", *means])
    _print_channels(metrics)


def _print_channels(metrics: Mapping[str, Any]) -> None:
    by_concept = [own.get("channels") or {} for own in metrics["concepts"].values()]
    if len(channels := list({name: None for own in by_concept for name in own})) < 2:
        return
    rows = [[name, _cell(own.get("ap"))] for name, own in metrics["concepts"].items()]
    means = ["mean", _cell(metrics.get("mean_ap"))]
    for channel in channels:
        parts = [own.get(channel, {}) for own in by_concept]
        weights = [p.get("weight") for p in parts]
        suffixes = ["" if weight is None else f" ({weight:.2f})" for weight in weights]
        width = max(map(len, suffixes))
        for row, part, suffix in zip(rows, parts, suffixes, strict=True):
            row.append(_cell(part.get("ap")) + suffix.ljust(width, _PAD))
        known = [part["ap"] for part in parts if part.get("ap") is not None]
        means.append(_cell(sum(known) / len(known) if known else None) + _PAD * width)
    _print(["concept", "fused", *channels], rows, footer=means, title="AP (weight) by channel")


def print_table(table: "pd.DataFrame", title: str = "") -> None:
    """Print the columns of a table, without its index."""
    rows = [[_cell(value) for value in row] for row in table.itertuples(index=False, name=None)]
    _print([str(name) for name in table.columns], rows, title=title)


def _cell(value: Any) -> str:
    if isinstance(value, Real) and not isinstance(value, Integral):
        return figure(float(value))
    return "-" if value is None else str(value)


def _print(
    header: list[str], rows: list[list[str]], *, footer: list[str] | None = None, title: str = ""
) -> None:
    """Print every cell whole. What a terminal has no room for continues in a table below."""
    console = Console()
    footer = footer if len(rows) > 1 else None
    lines = [[printable(cell) for cell in line] for line in (header, *rows, footer or header)]
    columns = list(zip(*lines, strict=True))
    widths = [max(map(cell_len, column)) for column in columns]
    if not console.is_terminal:
        console.size = (sum(widths) + _GAP * len(widths), console.height)
    if title:
        console.print(Text(printable(title), style="bold"), soft_wrap=True)
    for block in _blocks(widths, console.width) if columns else ():
        table = Table(
            box=box.SIMPLE,
            padding=(0, 0, 0, _GAP - 1),
            pad_edge=False,
            show_edge=False,
            show_footer=footer is not None,
        )
        for at in block:
            head, foot = Text(columns[at][0]), Text(columns[at][-1])
            table.add_column(head, foot, justify="right" if at else "left", overflow="fold")
        for line in lines[1:-1]:
            table.add_row(*(Text(line[at]) for at in block))
        console.print(table)
        console.print()


def _blocks(widths: Sequence[int], room: int) -> list[list[int]]:
    """Runs of columns that fit in ``room``, each led by the first column, which names the rows."""
    first = min(widths[0], _NARROWEST_NAME)
    blocks, used = [[0]], first
    for at, width in enumerate(widths[1:], 1):
        if used + _GAP + width > room and len(blocks[-1]) > 1:
            blocks.append([0])
            used = first
        blocks[-1].append(at)
        used += _GAP + width
    return blocks
