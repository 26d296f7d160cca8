import csv
import shutil

import pytest

from hlf.data.shot_table import update_shot_table
from hlf.data.videos import read_videos
from hlf.errors import InputError
from tests.data.test_videos import show, shows


@pytest.fixture
def update(tmp_path):
    """Run on all videos in the folder ``in``, and return the number of new rows."""

    def update(*concepts):
        videos = [(file.name, file) for file in sorted(tmp_path.glob("in/**/*.mp4"))]
        collection = read_videos(videos, tmp_path / "cache")
        return update_shot_table(collection, tmp_path / "out", concepts)[1]

    show(tmp_path / "in/a.mp4", 1, 2)
    return update


@pytest.fixture
def table(tmp_path):
    return tmp_path / "out/labels.csv"


def rows_of(table):
    return list(csv.DictReader(table.read_text().splitlines()))


def label_all(table):
    """Mark the two rows yes and no."""
    header, first, second = table.read_text().splitlines()
    table.write_text(f"{header}\n{first}yes\n{second}no\n")


def test_a_new_table_is_ready_to_fill_in(update, table):
    assert update("sky", "=1+1") == 2
    first, second = rows_of(table)
    assert list(first) == ["path", "video", "shot", "start_s", "end_s", "sky", "'=1+1"]
    assert [second[name] for name in ("video", "start_s", "end_s")] == ["../in/a.mp4", "0.8", "1.6"]
    assert shows(table.parent / second["path"], 2)
    before = table.stat().st_ino
    assert (update("SKY", "=1+1"), table.stat().st_ino) == (0, before)


def test_labels_stay_with_their_pictures_as_videos_come_go_and_change(tmp_path, update, table):
    update("sky")
    label_all(table)
    show(tmp_path / "in/0/a.mp4", 3)
    assert update("snow") == 1
    show(tmp_path / "in/a.mp4", 4, 5)
    (tmp_path / "in/0/a.mp4").unlink()
    assert update() == 2

    rows = rows_of(table)
    assert [row["sky"] for row in rows] == ["yes", "no", "", "", ""]
    assert all(shows(table.parent / row["path"], seed) for seed, row in enumerate(rows, 1))
    assert len({row["shot"] for row in rows}) == 5


def test_rows_follow_a_renamed_video_but_not_a_copy(tmp_path, update, table):
    update("sky")
    label_all(table)
    shutil.rmtree((table.parent / rows_of(table)[0]["path"]).parent)
    renamed = (tmp_path / "in/a.mp4").rename(tmp_path / "in/b.mp4")
    assert update() == 0
    shutil.copy(renamed, tmp_path / "in/0.mp4")
    assert (update(), update()) == (2, 0)

    rows = rows_of(table)
    assert [row["video"][-5] + row["sky"] for row in rows] == ["byes", "bno", "0", "0"]
    assert shows(table.parent / rows[1]["path"], 2)


def test_an_emptied_picture_comes_back(update, table):
    update()
    (picture := table.parent / rows_of(table)[0]["path"]).write_bytes(b"")
    assert update() == 0
    assert shows(picture, 1)


def test_a_spreadsheets_version_keeps_its_cells_and_its_dialect(tmp_path, update, table):
    update("sky")
    first, second = rows_of(table)
    backslashed = first["path"].replace("/", "\\")
    lines = [
        "My labels;;;;;;",
        "Notes;PATH;Video;shot;start_s;end_s;Sky",
        f'"a;b é";{second["path"]};{second["video"]};{second["shot"]};0,8;1,6;-1',
        f"007;{backslashed};{first['video']};{first['shot']};0;0,8;WAHR",
        "my own photo;../photo.jpg;;;;;x",
    ]
    table.write_text("\r\n".join(lines), encoding="utf-8-sig")
    show(tmp_path / "in/b.mp4", 3)

    assert update("sky") == 1

    *old, new = table.read_text(encoding="utf-8").splitlines()
    assert old == ["\ufeff" + lines[0], *lines[1:]]
    assert new.startswith(";b-")
    assert new.endswith(";0,0;0,8;")


@pytest.mark.parametrize(
    "content", [b"path,sky\na.jpg,1\n", b"video,start,end,concept\n", b"my diary", b"\xff\xfe\x00"]
)
def test_another_file_is_refused_and_kept(update, table, content):
    table.parent.mkdir()
    table.write_bytes(content)
    with pytest.raises(InputError, match="left as it is"):
        update("sky")
    assert list(table.parent.iterdir()) == [table]
    assert table.read_bytes() == content


def test_a_concept_cannot_take_a_columns_name(update):
    with pytest.raises(InputError, match="Rename"):
        update("Video")
