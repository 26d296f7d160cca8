import csv
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from hlf.errors import InputError
from hlf.extraction.videos.reading import read_videos
from hlf.labels.table import editable, shot_table
from hlf.labels.table.shot_table import update_shot_table
from hlf.observer import Observer
from tests.extraction.test_videos import show, shows


@pytest.fixture
def notes():
    return []


@pytest.fixture
def update(tmp_path, monkeypatch, notes):
    """Run on all videos in the folder ``in``, and return the number of new rows."""
    monkeypatch.setattr(editable, "SETTLE_S", 0)
    observer = Observer()
    observer.note = notes.append

    def update(*concepts):
        videos = [(file.name, file) for file in sorted(tmp_path.glob("in/**/*.mp4"))]
        collection = read_videos(videos, tmp_path / "cache")
        return update_shot_table(collection, tmp_path / "out", concepts, observer)[1]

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


def before_first_call(monkeypatch, module, name, action):
    original = getattr(module, name)

    def once(*arguments):
        monkeypatch.setattr(module, name, original)
        action()
        return original(*arguments)

    monkeypatch.setattr(module, name, once)


@pytest.mark.parametrize(
    "moment", [(shot_table, "export_picture"), (editable, "_take_permissions")]
)
def test_labels_saved_during_a_run_are_kept(tmp_path, update, table, monkeypatch, moment):
    update("sky")
    show(tmp_path / "in/b.mp4", 3)
    before_first_call(monkeypatch, *moment, lambda: label_all(table))
    assert update() == 1
    assert [row["sky"] for row in rows_of(table)] == ["yes", "no", ""]


def test_a_save_that_is_under_way_is_waited_for(tmp_path, update, table, monkeypatch):
    update("sky")
    header, first, second = table.read_text().splitlines()
    show(tmp_path / "in/b.mp4", 3)
    monkeypatch.setattr(editable, "SETTLE_S", 60)
    with table.open("w", buffering=1) as saving:
        saving.write(f"{header}\n{first}yes\n")

        def finish(seconds):
            saving.write(f"{second}no\n" if seconds and editable.SETTLE_S else "")
            editable.SETTLE_S = 0

        monkeypatch.setattr(editable.time, "sleep", finish)
        assert update() == 1
    assert [row["sky"] for row in rows_of(table)] == ["yes", "no", ""]


def test_jobs_on_one_output_keep_each_others_rows(tmp_path, update, table):
    files = [show(tmp_path / f"in/{seed}.mp4", seed) for seed in range(3, 7)]
    found = [read_videos([(file.name, file)], tmp_path / "cache") for file in files]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda own: update_shot_table(own, table.parent, []), found))
    assert sorted(row["video"] for row in rows_of(table)) == [f"../in/{n}.mp4" for n in "3456"]


@pytest.mark.parametrize("also", ["nothing", "picture", "rename", "no record"])
def test_a_deleted_row_stays_deleted(tmp_path, update, table, notes, also):
    update("sky")
    header, first, second = table.read_text().splitlines()
    table.write_text(f"{header}\n{second}\n")
    record = table.with_name(shot_table.LISTED_NAME)
    if also == "picture":
        (table.parent / first.split(",")[0]).unlink()
    elif also == "rename":
        (tmp_path / "in/a.mp4").rename(tmp_path / "in/z.mp4")
    elif also == "no record":
        record.unlink()
    show(tmp_path / "in/b.mp4", 3)

    assert (update(), update()) == (1, 0)
    assert [row["start_s"] for row in rows_of(table)] == ["0.8", "0.0"]
    assert notes[-1].startswith("1 keyframe(s) stay out")
    assert notes[-1].endswith(f"empty the file {record}.")
    record.write_text("")
    assert update() == 1


def test_a_deleted_table_starts_afresh(update, table):
    update()
    table.unlink()
    assert update() == 2


def test_the_pictures_of_an_interrupted_run_get_their_rows(tmp_path, update, table, monkeypatch):
    update()
    table.with_name(shot_table.LISTED_NAME).unlink()
    show(tmp_path / "in/b.mp4", 3)

    def interrupt():
        raise KeyboardInterrupt

    before_first_call(monkeypatch, editable, "_take_permissions", interrupt)
    with pytest.raises(KeyboardInterrupt):
        update()
    assert update() == 1


def test_rows_that_an_open_spreadsheet_saved_over_come_back(tmp_path, update, table):
    update("sky")
    opened = table.read_bytes()
    (lock := table.with_name(".~lock.labels.csv#")).touch()
    show(tmp_path / "in/b.mp4", 3)
    update()
    table.write_bytes(opened)
    lock.unlink()
    assert update() == 1


def test_the_tables_mode_is_kept(update, table):
    update()
    table.chmod(0o660)
    update("sky")
    assert "sky" in rows_of(table)[0]
    assert stat.S_IMODE(table.stat().st_mode) == 0o660


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_every_byte_of_the_users_cells_is_kept(tmp_path, update, table, notes, encoding):
    update()
    header, first, second = table.read_text().splitlines()
    lines = [
        f"{header},notes,,more",
        f'{first},- Straße für Vögel ,, "two\r\nlines, ""quoted"""',
        "",
        ",,,,,,,",
        f"{second},=1+1,,'@home 5\" tall",
    ]
    table.write_bytes("\n".join(lines).encode(encoding))
    (tmp_path / "in/a.mp4").rename(tmp_path / "in/ä.mp4")

    assert update("Bäume") == 0

    expected = [f"{lines[0]},Bäume", f"{lines[1]},", "", f"{lines[3]},", f"{lines[4]},"]
    renamed = "\n".join(expected).replace("in/a.mp4,shota-", "in/ä.mp4,shotä-")
    assert table.read_bytes() == renamed.encode(encoding)
    assert [encoding in note for note in notes] == [True] * (not encoding.startswith("utf-8"))


@pytest.mark.parametrize(
    ("cell", "concept", "message"),
    [("Straße für Vögel", "雪", 'cannot hold "雪".*UTF-8'), ('"open', "sky", "does not end")],
)
def test_what_cannot_be_added_safely_is_refused(tmp_path, update, table, cell, concept, message):
    update("notes")
    table.write_bytes(content := table.read_bytes().rstrip() + cell.encode("cp1252"))
    show(tmp_path / "in/b.mp4", 3)
    with pytest.raises(InputError, match=message):
        update(concept)
    assert table.read_bytes() == content
