import datetime

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hlf.errors import InputError
from hlf.files import write_csv
from hlf.labels.table import sheets, workbooks
from hlf.text import SizeLimit
from tests.labels.label_files import write


def read_sheet(path):
    return sheets.read_sheet(path, [])


def workbook(path, **pages):
    book = openpyxl.Workbook()
    for name, rows in pages.items():
        page = book.create_sheet(name)
        for row in rows:
            page.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_tables_as_spreadsheets_save_them(tmp_path, delimiter, newline):
    text = '\ufeffVideo,,\n\n Path ,sky,\n"é (1).jpg" , 1\xa0,\n,,\n007\n Path ,sky,\n'
    path = write(tmp_path / "t.csv", text.replace(",", delimiter).replace("\n", newline))
    sheet = read_sheet(path)
    assert sheet.cells.to_dict("index") == {
        4: {"Path": "é (1).jpg", "sky": "1"},
        6: {"Path": "007", "sky": ""},
    }
    assert (sheet.header_at, sheet.delimiter) == (2, delimiter)


@given(st.lists(st.text("=+-@'\",;\n a0é", min_size=1).map(str.strip).filter(bool), min_size=2))
def test_what_hlf_writes_reads_back_unchanged(tmp_path_factory, texts):
    path = tmp_path_factory.mktemp("sheet") / "t.csv"
    write_csv(path, pd.DataFrame({"path": texts, texts[0]: texts[::-1]}))
    cells = read_sheet(path).cells
    assert cells.to_dict("list") == {"path": texts, texts[0]: texts[::-1]}


def test_a_workbook_gives_the_text_of_its_cells(tmp_path):
    rows = [
        ["Labels"],
        ["path", 2024, "t"],
        ["007", True, datetime.time(0, 1, 23)],
        [],
        ["b", 1.0, datetime.timedelta(hours=25, seconds=1.5), None, "a remark"],
    ]
    sheet = read_sheet(workbook(tmp_path / "t.xlsx", about=[["Read me"]], labels=rows))
    assert sheet.cells.to_dict("split") == {
        "index": [3, 5],
        "columns": ["path", "2024", "t", ""],
        "data": [["007", "True", "00:01:23", ""], ["b", "1", "25:00:01.500", "a remark"]],
    }


@pytest.mark.parametrize(
    ("value", "number_format", "text"),
    [  # The times that LibreOffice exports, except where the format hides a part.
        (datetime.time(0, 12), "h:mm", "0:12"),
        (datetime.time(1, 30), "[$-409]hh:mm;@", "1:30"),
        (datetime.time(1, 30), 'h:mm" secs"', "1:30"),
        (datetime.timedelta(hours=25, minutes=30), "[h]:mm", "25:30"),
        (datetime.time(0, 12), "h:mm AM/PM", "12:12 AM"),
        (datetime.time(0, 12), "h:mm:ss", "00:12:00"),
        (datetime.time(0, 12), 'h"h"mm', "00:12:00"),
        (datetime.time(0, 1, 2, 500_000), "mm:ss.0", "00:01:02.500"),
        (datetime.time(1, 2, 3), "mm:ss", "01:02:03"),
        (datetime.time(0, 12, 30), "h:mm", "0:12 (shown for 00:12:30)"),
        (10000205, r"00\:00\:00\:00", "10:00:02:05"),
        (130, '00":"00', "01:30"),
        (130, "0.00", "130"),
    ],
)
def test_times_are_read_as_the_workbook_shows_them(tmp_path, value, number_format, text):
    book = openpyxl.Workbook()
    book.active.append(["video", "start"])
    book.active.cell(2, 2, value).number_format = number_format
    book.save(tmp_path / "t.xlsx")
    assert read_sheet(tmp_path / "t.xlsx").cells["start"].tolist() == [text]


def test_a_merged_cell_fills_its_rows_below_the_header(tmp_path):
    book = openpyxl.Workbook()
    rows = [["Log"], ["video", "start", "concept"], ["v", 1, "sky"], [], [None, 2], [None, 3]]
    for row in rows:
        book.active.append(row)
    for area in ("A1:C1", "A3:A6", "C3:C5", "C8:C9", "F3:G4"):
        book.active.merge_cells(area)
    book.save(tmp_path / "t.xlsx")
    assert read_sheet(tmp_path / "t.xlsx").cells.to_numpy().tolist() == [
        ["v", "1", "sky"],
        ["v", "2", "sky"],
        ["v", "3", ""],
    ]


def test_a_list_of_files_on_another_sheet_is_no_second_table(tmp_path):
    path = workbook(tmp_path / "t.xlsx", a=[["file", "by"]], b=[["path", "sky"], ["a.jpg", 1]])
    assert list(read_sheet(path).cells) == ["path", "sky"]


def test_tables_on_two_sheets_are_ambiguous(tmp_path):
    rows = [["path", "sky"], ["a.jpg", 1]]
    with pytest.raises(InputError, match="several sheets: train, test"):
        read_sheet(workbook(tmp_path / "t.xlsx", train=rows, test=rows))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not text in a known encoding.*CSV UTF-8"),
        ("t.csv", b"", "no header row"),
        ("t.csv", b"a.jpg,1\nb.jpg,0", "no header row"),
        ("t.csv", b"path,tags\na.jpg,sky,road", "row 2 has 3 cells"),
        ("t.csv", b'path,sky,note\na,1,"oh\nb,0,\n', "line 2: a cell does not end"),
        ("t.csv", b'path,sky,note\na,1,"oh\nb,0,"hm"\n', "line 2: a cell does not end"),
        ("t.xlsx", b"path,sky", "as a workbook"),
        ("t.ods", b"", "Save it as .xlsx"),
    ],
)
def test_unreadable_tables_say_why(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_sheet(tmp_path / name)


def test_a_huge_file_is_refused_by_its_size(tmp_path):
    with (tmp_path / "t.csv").open("wb") as file:
        file.truncate(10**9 + 1)
    with pytest.raises(InputError, match="limit of 1,000 MB"):
        read_sheet(tmp_path / "t.csv")


def test_a_workbook_is_measured_unpacked(tmp_path, monkeypatch):
    path = workbook(tmp_path / "t.xlsx", labels=[["path", "sky"], ["a" * 30_000, 1]])
    monkeypatch.setattr(workbooks, "LABEL_LIMIT", SizeLimit(2 * path.stat().st_size, ""))
    with pytest.raises(InputError, match="over the limit"):
        read_sheet(path)


def test_short_rows_under_a_wide_header_count_as_cells(tmp_path, monkeypatch):
    monkeypatch.setattr(sheets, "MAX_CELLS", 10)
    with pytest.raises(InputError, match="or 10 cells"):
        read_sheet(write(tmp_path / "t.csv", "path,a,b,c\nx\ny\nz\n"))
