from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from rich.text import Text

from hlf.report import terminal
from hlf.report.terminal import Terminal, print_metrics, print_table
from tests.report.samples import ODD_NAMES, judged


@pytest.fixture(autouse=True)
def piped(monkeypatch):
    for name in ("FORCE_COLOR", "TTY_COMPATIBLE", "TTY_INTERACTIVE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("COLUMNS", "80")


@pytest.fixture
def tty(piped, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")


def lines(text):
    return Text.from_ansi(text).plain.splitlines()


def rows(text):
    return [line.split() for line in lines(text) if line.strip(" ─")]


def test_metrics_and_channels_are_tabled(capsys):
    print_metrics(judged().metrics)
    assert rows(capsys.readouterr().out) == [
        ["concept", "AP", "chance", "val", "AP", "precision", "positives"],
        ["sky", "0.756", "0.600", "0.500", "-", "3"],
        ["AP", "(weight)", "by", "channel"],
        ["concept", "fused", "edges", "<i>"],
        ["sky", "0.756", "0.250", "(0.12)", "0.500"],
    ]


def test_a_trec_run_shows_its_own_measures_and_means(capsys):
    topics = {"007": {"ap": 0.5, "inf_ap": 0.25}, "8": {"ap": 0.0, "inf_ap": 0.0002}}
    print_metrics({"mean_ap": 0.25, "mean_inf_ap": 0.125, "concepts": topics})
    assert rows(capsys.readouterr().out) == [
        ["concept", "AP", "infAP"],
        ["007", "0.500", "0.250"],
        ["8", "0.000", "2.0e-04"],
        ["mean", "0.250", "0.125"],
    ]


def test_a_wide_table_continues_below_in_a_terminal(tty, capsys):
    columns = {f"a_long_channel_{index}": [index / 1000] for index in range(12)}
    print_table(pd.DataFrame({"concept": ["Demonstration_Or_Protest"], **columns}), "Wide")
    out = capsys.readouterr().out
    assert max(map(len, lines(out))) <= 80
    cells = [cell for row in rows(out) for cell in row]
    assert all(name in cells and f"{value:.3f}" in cells for name, (value,) in columns.items())
    assert "Demonstration_Or_Protest" in cells


def test_piped_names_stay_whole_text(capsys):
    names = [*ODD_NAMES, "[/x]", ":smile:", "x" * 200]
    print_table(pd.DataFrame({"[b]": [*names, "\x1b[2J\udce9"]}, dtype=object), "[/]")
    assert rows(capsys.readouterr().out) == [[n] for n in ["[/]", "[b]", *names, r"\x1b[2J\udce9"]]


@pytest.mark.parametrize("wait_s", [0, 1000])
def test_only_lasting_work_gets_a_bar_and_stdout_is_left_alone(tty, capsys, monkeypatch, wait_s):
    monkeypatch.setattr(terminal, "BAR_AFTER_S", wait_s)
    observer = Terminal()
    with observer.progress("[/outer]", 10) as advance:
        advance(7)
        with observer.progress("inner", 2):
            print("result")
            observer.note("[red]note")
    out, err = capsys.readouterr()
    assert out == "result\n"
    assert "[red]note" in err
    assert [text in err for text in ("[/outer]", "7/10", "inner")] == [wait_s == 0] * 3
    assert err.rindex("\x1b[?25h") > err.rindex("\x1b[?25l")  # the cursor is back


@pytest.mark.parametrize(("every_s", "expected"), [(0, [25, 50, 75, 100]), (1000, [])])
def test_a_log_gets_occasional_plain_lines(capsys, monkeypatch, every_s, expected):
    monkeypatch.setattr(terminal, "LINE_EVERY_S", every_s)
    with Terminal().progress("Describing", 100) as advance, ThreadPoolExecutor(4) as pool:
        list(pool.map(advance, [25] * 4))
    assert capsys.readouterr().err == "".join(f"Describing: {n} of 100\n" for n in expected)
