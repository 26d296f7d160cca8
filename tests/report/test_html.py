import csv
import os
from dataclasses import replace
from fractions import Fraction
from io import BytesIO

import av
import numpy as np
import pytest
from PIL import Image

from hlf.collection import Collection, Skipped
from hlf.files import guard_cell
from hlf.labels.reading import read_collection
from hlf.report.html import PAGE
from tests.report.samples import GREY, ODD_NAMES, RIGHT_THIRD, explain_left, judged, results_of

# A value from the middle of each third of a canvas.
THIRDS = """(source, channel) => {
    const context = new OffscreenCanvas(3, 1).getContext("2d");
    context.imageSmoothingEnabled = false;
    context.drawImage(source, 0, 0, 3, 1);
    return [0, 1, 2].map((x) => context.getImageData(x, 0, 1, 1).data[channel]);
}"""


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def save_marks(page):
    if not page.is_visible("#marks"):
        page.click("#open-marks")
    with page.expect_download() as download:
        page.click("#save")
    return download.value


def saved_marks(page):
    with save_marks(page).path().open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def test_labels_give_the_curve_the_channels_and_the_mistakes(show):
    page = show(judged())
    assert texts(page, ".card .name") == ["1.jpg", "3.jpg", "4.jpg", "2.jpg", "5.jpg", "0.jpg"]
    assert texts(page, ".card b") == ["0.900", "0.800", "0.700", "0.600", "0.300", "0.100"]
    assert texts(page, ".summary dd") == ["0.756", "0.600", "0.500", "-", "3", "0.500"]
    assert texts(page, "#views :visible") == ["Ranking", "Accuracy"]
    page.click(".chips >> text=Misses")
    assert texts(page, ".card .rank") == ["6"]

    page.click("#views >> text=Accuracy")
    cases = [texts(grid, ".name") for grid in page.locator(".examples").all()]
    assert cases == [["1.jpg", "2.jpg"], ["3.jpg"], ["0.jpg"]]
    assert "precision 0.667, recall 0.667" in page.inner_text(".curve + p")
    cells = [cell.strip() for cell in texts(page, ".panel tbody td")]
    assert cells == ["edges", "", "0.250", "-", "0.125", "<i>", "", "0.500", "-", "-"]


def test_with_one_channel_the_decisions_are_counted(show):
    labels = [1, 0, 0, 1, 1, 1, 0, 0, 0, 0, -1]
    page = show(results_of(np.linspace(1, 0, 11), labels, thresholds=np.array([0.75])))
    page.click("#views >> text=Accuracy")
    assert texts(page, ".matrix b") == ["1", "2", "3", "4"]


def test_the_overlay_and_the_thesaurus_light_up_the_right_regions(show):
    page = show(judged(explain=explain_left, region_types=[RIGHT_THIRD]))
    veil = round(0.68 * 255)
    press(page, "w")
    assert page.locator(".overlay[width]").first.evaluate(THIRDS, 3) == [0, veil, veil]
    page.click("#views >> text=Thesaurus")
    assert page.locator(".overlay[width]").evaluate(THIRDS, 3) == [veil, veil, 0]


def test_warnings_are_in_view_and_no_view_is_wider_than_a_phone(show):
    long = "x" * 300
    columns = {"picked": [True] * 6, "video": [long] * 6, "start_s": range(6), "end_s": range(1, 7)}
    results = judged(columns=columns, title=long, notes=[long], region_types=[RIGHT_THIRD])
    shots = replace(results.shots, skipped=(Skipped("<u>.jpg", "is cut short"),))
    page = show(replace(results, shots=shots))
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.inner_text(".flag") == "hand-picked labels"
    assert texts(page, ".notes p, .notes li") == [long, "<u>.jpg is cut short"]
    for view in ("Ranking", "Accuracy", "Timeline", "Thesaurus"):
        page.tap(f"#views >> text={view}")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_marks_survive_a_reload_and_a_rerun_and_are_saved_as_labels(show):
    columns = {
        "video": ["a", "a", "b"],
        "source": ["/v/a.mp4", "/v/a.mp4", ""],
        "shot": ["007", "8", "1"],
        "start_s": [0, 1 / 3, np.nan],
        "end_s": [1 / 3, 2, np.nan],
    }
    page = show(results_of([[3, 1], [2, 2], [1, 3]], None, ("sky", "snow"), columns))
    press(page, "y", "n", "y", "u", "]")
    page.locator(".card .no").first.tap()
    page.reload()
    assert page.locator(".votes [aria-pressed=true]").all_text_contents() == ["No"]
    page = show(results_of([0.5], concepts=("snow",)))
    assert saved_marks(page) == [
        ["path", "video", "shot", "start_s", "end_s", "picked", "sky", "snow"],
        ["/photos/0.jpg", "/v/a.mp4", "007", "0", repr(1 / 3), "1", "1", ""],
        ["/photos/1.jpg", "/v/a.mp4", "8", repr(1 / 3), "2", "1", "0", ""],
        ["/photos/2.jpg", "b", "1", "", "", "1", "", "0"],
    ]


def test_saved_marks_are_read_together_with_earlier_labels(show, tmp_path):
    files = [tmp_path / name for name in ("old.jpg", "=a;b.jpg", "é, c.jpg")]
    for file in files:
        file.write_bytes(GREY + file.name.encode())
    (tmp_path / "labels.csv").write_text("path,text\nold.jpg,1\n")
    columns = {"file": [*map(str, files[1:])]}
    page = show(results_of([[2] * 3, [1] * 3], None, ("text", "=1+1", "tags"), columns))
    press(page, "y", "n", "]", "n", "]", "ArrowRight", "y")
    save_marks(page).save_as(tmp_path / "downloads" / "marks.csv")

    tables = [tmp_path / "labels.csv", tmp_path / "downloads" / "marks.csv"]
    read = read_collection(tables, cache=tmp_path / "cache")
    rows = read.keyframes["file"].tolist()
    read = read.take(np.array([rows.index(str(file)) for file in files]))
    assert read.concepts == ("text", "=1+1", "tags (concept)")
    assert read.labels.tolist() == [[1, -1, -1], [1, 0, -1], [0, -1, 1]]
    assert read.keyframes["picked"].tolist() == [False, True, True]


def test_a_searchs_column_can_be_renamed_but_not_to_a_reserved_one(show):
    page = show(results_of([0.5], concepts=("score",), mark_as=["Video"]))
    press(page, "y")
    assert saved_marks(page)[0][6:] == ["Video (concept)"]
    page.fill("#columns input", "")
    page.type("#columns input", "snowy")  # n and y are letters here
    page.reload()
    assert [row[6:] for row in saved_marks(page)] == [["snowy"], ["1"]]


def test_marking_the_unmarked_goes_on_through_the_pages_and_skips_none(show):
    page = show(results_of(np.linspace(1, 0, 100)))
    page.click(".chips >> text=Unmarked")
    press(page, "y", *["ArrowDown"] * 9, "ArrowRight", "n")  # five to a row
    assert page.inner_text(".cursor .name") == "48.jpg"
    page.fill("[type=search]", "7.JPG")
    assert texts(page, ".card .name") == [f"{n}.jpg" for n in range(7, 100, 10) if n != 47]


def test_names_stay_text(show):
    shots = ["-1", "'=x", "'a", "@b", "\tc", "+d", "e\nf", "é"]
    files = [f"/photos/{name}" for name in ODD_NAMES]
    columns = {"path": ODD_NAMES, "file": files, "video": ODD_NAMES, "shot": shots}
    title = "</title><img src=x onerror=alert(1)>{{ 1 }}"
    page = show(results_of(np.eye(8), None, ODD_NAMES, columns, title=title, notes=[title]))
    assert texts(page, "h1, .notes p") == [title, title]
    assert texts(page, "#concepts .name") == list(ODD_NAMES)
    assert texts(page, ".card .name") == [name.split("/")[-1] for name in ODD_NAMES]
    press(page, *["y", "]"] * 8)
    header, *rows = saved_marks(page)
    assert header[6:] == [guard_cell(name) for name in ODD_NAMES]
    expected = zip(files, ODD_NAMES, shots, strict=True)
    assert [row[:3] for row in rows] == [[*map(guard_cell, cells)] for cells in expected]
    assert np.array_equal(np.array(rows)[:, 6:] == "1", np.eye(8))


def test_keyframes_past_the_embedded_ones_load_from_their_files(show, tmp_path, monkeypatch):
    monkeypatch.setattr("hlf.report.html.MAX_PREVIEWS", 1)
    names = ["first", "a #1?/50%.jpg", "c:d/é\\'\".jpg", os.fsdecode(b"\xe9/\xff.jpg"), "out/x.jpg"]
    files = [tmp_path / name for name in names]
    for file in files[1:]:
        file.parent.mkdir()
        file.write_bytes(GREY)
    page = show(results_of([5, 4, 3, 2, 1], columns={"file": [*map(str, files)]}))
    images = page.locator(".card img")
    decoded = "(all) => Promise.all(all.map((i) => i.decode().then(() => i.naturalWidth)))"
    assert images.evaluate_all(decoded) == [32] * 5
    assert images.last.get_attribute("src") == "././x.jpg"


def write_video(path, codec, first_s):
    """Three shots of half a second: red, green and blue."""
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, rate=10, width=64, height=48, pix_fmt="yuv420p")
        for index in range(15):
            pixels = np.full((48, 64, 3), 255 * np.eye(3)[index // 5], dtype=np.uint8)
            frame = av.VideoFrame.from_ndarray(pixels, format="rgb24")
            frame.pts, frame.time_base = 10 * first_s + index, Fraction(1, 10)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def video_results(path):
    """The middle one of three shots ranks first, and has three keyframes."""
    shot = np.array([0, 1, 1, 1, 2])
    columns = {name: [str(path)] * 5 for name in ("path", "video", "source")}
    files = [path.with_name(f"{row}.jpg") for row in range(5)]
    for file in files:
        file.write_bytes(GREY)
    columns |= {"file": [*map(str, files)], "shot": shot.astype(str)}
    keyframes = Collection.of(columns | {"start_s": shot / 2, "end_s": shot / 2 + 0.5}, ["sky"])
    best = np.array([0, 2, 4])
    shots = keyframes.take(best)
    return results_of([0.2, 0.9, 0.1], shots=shots, keyframes=keyframes, best=best[:, None])


def colour_on_screen(page):
    page.wait_for_function(
        "!player.hidden && player.played.length && player.paused && !player.seeking"
    )
    picture = Image.open(BytesIO(page.locator("#player").screenshot())).convert("RGB")
    return "rgb"[np.argmax(picture.getpixel((picture.width // 2, picture.height // 4)))]


@pytest.mark.parametrize(
    ("name", "codec", "first_s"),
    [
        ("a #1.webm", "libvpx", 0),
        ("late.webm", "libvpx", 7),
        ("late.mp4", "libx264", 7),
    ],
)
def test_a_click_plays_the_shot_and_stops_at_its_end(show, tmp_path, name, codec, first_s):
    write_video(tmp_path / name, codec, first_s)
    page = show(video_results(tmp_path / name))
    page.click(".card .look")
    assert colour_on_screen(page) == "g"
    assert page.evaluate("player.played.end(0) - player.played.start(0)") > 0.4


def test_the_timeline_opens_a_shot_whose_keyframes_stand_in_for_an_unplayable_video(show, tmp_path):
    write_video(tmp_path / "old.avi", "mpeg4", 0)
    page = show(video_results(tmp_path / "old.avi"))
    page.click("#views >> text=Timeline")
    page.click(".track svg")  # in its middle
    page.wait_for_selector("#unplayable")
    assert "0:00.5 \N{EN DASH} 0:01.0" in texts(page, "#details dd")
    assert page.locator("#strip img").count() == 3
    press(page, "y")
    assert "0:01.0 \N{EN DASH} 0:01.5" in texts(page, "#details dd")
    press(page, "Escape")
    assert [row[0] for row in saved_marks(page)[1:]] == [str(tmp_path / "2.jpg")]


def test_a_long_ranking_is_cut_openly_and_keeps_its_worst_miss(show, monkeypatch):
    monkeypatch.setattr("hlf.report.html.MAX_SHOTS", 1000)
    labels = np.arange(5000) % 4999 == 0
    page = show(results_of(np.linspace(1, 0, 5000), labels, thresholds=np.array([0.9999])))
    assert "top 1,000 of 5,000" in page.inner_text(".notes")
    assert page.locator(".card").count() == PAGE
    page.click("#views >> text=Accuracy")
    assert texts(page, ".examples .rank") == ["1", "5,000"]


def test_no_shots_give_an_empty_page(show):
    assert show(results_of([])).inner_text("#view .empty") == "Nothing here."
