import json
import tracemalloc
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from hlf.errors import InputError
from hlf.media.shots.finding import find_shots, scan_shots
from hlf.media.video import decoding as video_module
from hlf.media.video.decoding import Video
from hlf.media.video.pictures import displayed
from tests.media.videos import RATE, dissolve, hold, pan, scene, slide_show, write_video

SIZE = (160, 120)
BLACK = np.zeros((120, 160, 3), np.uint8)


def boundaries(path):
    return [shot.start_s for shot in find_shots(path)[1:]]


def moving(seed, seconds, pixels_per_frame=1):
    return pan(scene(seed, (480, 120)), SIZE, seconds, pixels_per_frame)


def adjusted(frame, gain=1.0, offset=0.0):
    return (frame * gain + offset).clip(0, 255).astype(np.uint8)


@settings(max_examples=8)
@given(st.lists(st.integers(10, 30), min_size=1, max_size=5), st.integers(0, 1000))
def test_shots_are_the_slides(tmp_path_factory, lengths, seed):
    stills = [scene(seed + n) for n in range(len(lengths))]
    path = slide_show(tmp_path_factory.mktemp("show") / "a.mp4", stills, np.divide(lengths, RATE))
    edges = np.cumsum([0, *lengths]) / RATE

    found = [(shot.start_s, shot.end_s) for shot in find_shots(path)]

    np.testing.assert_allclose(found, list(pairwise(edges)))


def test_slides_of_one_layout_and_of_plain_colours_are_told_apart(tmp_path):
    stills = []
    for horizon in (50, 64, 40, 72):
        stills.append(np.full_like(BLACK, (90, 140, 220)))
        stills[-1][horizon:] = (60, 140, 60)
    stills += [np.full_like(BLACK, colour) for colour in ((200, 0, 0), (0, 0, 200), (0, 0, 0))]
    path = slide_show(tmp_path / "a.mp4", stills, 0.6)
    assert boundaries(path) == pytest.approx(0.6 * np.arange(1, 7))


@pytest.mark.parametrize(("gain", "noise"), [(0.12, 2), (1, 15)], ids=["dark", "noisy"])
def test_cuts_are_found_in_poor_pictures(tmp_path, gain, noise):
    random = np.random.default_rng(0)
    frames = [frame for seed in range(3) for frame in moving(seed, 0.8)]
    frames = [adjusted(frame, gain, random.normal(0, noise, (120, 160, 1))) for frame in frames]
    assert boundaries(write_video(tmp_path / "a.mp4", frames)) == pytest.approx([0.8, 1.6])


def test_a_cut_between_fast_pans_is_their_only_boundary(tmp_path):
    path = write_video(tmp_path / "a.mp4", moving(1, 2, 20) + moving(2, 2, 14))
    assert boundaries(path) == pytest.approx([2])


def test_a_blurred_whip_pan_is_no_dissolve(tmp_path):
    wide = scene(3, (800, 120))
    lefts = 300 * (1 - np.cos(np.pi * np.clip((np.arange(0, 50, 0.1) - 20) / 10, 0, 1)))
    exposures = lefts.astype(int).reshape(50, 10)[:, :5]
    frames = [np.mean([wide[:, x : x + 160] for x in xs], 0).astype(np.uint8) for xs in exposures]
    assert boundaries(write_video(tmp_path / "a.mp4", frames)) == []


def test_zooms_captions_and_lighting_are_no_boundaries(tmp_path):
    picture = Image.fromarray(scene(4))
    margins = 0.5 - 0.5 * 0.98 ** np.arange(50)
    boxes = [(160 * m, 120 * m, 160 * (1 - m), 120 * (1 - m)) for m in margins]
    frames = [np.asarray(picture.resize(SIZE, box=box)) for box in boxes][::-1]
    captioned = frames[-1].copy()
    captioned[95:115, 10:150] = (0, 0, 128)
    frames += hold(frames[-1], 1) + hold(captioned, 1) + hold(adjusted(captioned, 0.5), 1)
    assert boundaries(write_video(tmp_path / "a.mp4", frames)) == []


@pytest.mark.parametrize("speed", [0, 6])
@pytest.mark.parametrize("glare", [[255], [120, 120], [255, 255, 255, 255], [220, 120, 50, 15]])
def test_a_flash_is_no_boundary(tmp_path, glare, speed):
    frames = moving(5, 2, speed)
    for number, offset in enumerate(glare, 25):
        frames[number] = adjusted(frames[number], offset=offset)
    assert boundaries(write_video(tmp_path / "a.mp4", frames)) == []


@pytest.mark.parametrize(("frames", "speed"), [(1, 0), (6, 1), (25, 1), (100, 0.1)])
def test_a_dissolve_counts_once_at_its_middle(tmp_path, frames, speed):
    seconds = 1 + frames / RATE
    footage = dissolve(moving(6, seconds, speed), moving(7, seconds, speed), frames)
    found = boundaries(write_video(tmp_path / "a.mp4", footage))
    assert found == pytest.approx([1 + frames / RATE / 2], abs=(1 + 0.1 * frames) / RATE)


@pytest.mark.parametrize("blank", [BLACK, ~BLACK], ids=["black", "white"])
def test_a_fade_counts_once_and_not_at_the_ends_of_the_video(tmp_path, blank):
    def faded(seed):
        return dissolve(dissolve([blank] * 15, moving(seed, 2.4), 15), [blank] * 15, 15)

    path = write_video(tmp_path / "a.mp4", faded(8) + hold(blank, 0.8) + faded(9))
    assert boundaries(path) == pytest.approx([2.8], abs=0.1)


def test_times_come_from_timestamps(tmp_path):
    """Ten frames a second, then fifty, then a gap: no one rate gives these times."""
    times = [*np.arange(15) / 10, *(1.5 + np.arange(50) / 50), *(3.3 + np.arange(20) / 25)]
    frames = [scene(1)] * 15 + [scene(2)] * 50 + [scene(3)] * 20
    for name, codec in (("a.mp4", "libx264"), ("a.mkv", "mpeg4")):
        shots = find_shots(
            write_video(tmp_path / name, frames, times=np.add(times, 2), codec=codec)
        )
        assert [shot.start_s for shot in shots] == pytest.approx([0, 1.5, 3.3])
        assert shots[-1].end_s == pytest.approx(4.1, abs=0.05)


def test_long_videos_lose_no_boundary_and_take_no_more_memory(tmp_path):
    a, b, c = (scene(seed, (64, 48)) for seed in range(3))
    part = dissolve([a] * 50, [b] * 50, 20) + [c] * 27
    piece = write_video(tmp_path / "piece.mpg", part, codec="mpeg1video").read_bytes()
    peaks = []
    for repeats in (15, 60):
        (path := tmp_path / f"{repeats}.mpg").write_bytes(piece * repeats)
        tracemalloc.start()
        found = boundaries(path)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        expected = (107 * np.arange(repeats)[:, None] + [40, 80, 107]).ravel()[:-1] / RATE
        assert found == pytest.approx(expected, abs=0.081)
    assert peaks[1] < peaks[0] + 300_000


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_skimming_finds_the_same_frames_and_cuts(tmp_path, monkeypatch, name):
    monkeypatch.setattr(video_module, "LARGE_FRAME", 0)
    lengths = [22, 19, 23, 21, 18]
    frames = [frame for seed, n in enumerate(lengths) for frame in moving(seed, n / RATE)]
    frames += [BLACK] * 20
    # A rigid pattern, so that the cuts fall among the frames that a skim skips.
    rigid = {"x264-params": "bframes=5:b-adapt=0:scenecut=0:keyint=48:open-gop=1"}
    video = Video(write_video(tmp_path / name, frames, options=rigid))

    assert sum(frame is None for frame in video.scan(skim=True)) > len(frames) / 3
    shots, _ = scan_shots(video)

    assert list(video.times) == pytest.approx(np.arange(len(frames)) / RATE)
    assert [shot.end_s * RATE for shot in shots] == pytest.approx(np.cumsum([*lengths, 20]))


def test_the_awkward_videos_give_their_known_answers(shared):
    folder = shared / "inputs/videos"
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        if expected.get("unreadable"):
            with pytest.raises(InputError, match=name):
                find_shots(folder / name)
            continue
        video = Video(folder / name)
        ends = [shot.end_s for shot in scan_shots(video)[0]]
        known = [*expected["cuts_s"], expected["duration_s"]]
        assert ends == pytest.approx(known, abs=expected["tolerance_s"]), name
        assert bool(video.damage) == expected.get("damaged", False), name
        first = displayed(next(video.fetch([0])), video.framing.pixel_aspect(0), 960)
        assert list(first.size) == expected["display_size"], name
        if "first_frame_2x2" in expected:
            quarters = first.resize((2, 2), Image.Resampling.BOX)
            np.testing.assert_allclose(quarters, expected["first_frame_2x2"], atol=6)


def test_real_clips_score_at_least_pyscenedetects_f1(shared):
    pytest.importorskip("scenedetect")
    from benchmarks.stages.shots import compare_f1

    ours, peer = compare_f1(shared / "data/clips").values()
    assert ours["f1"] >= peer["f1"]
    assert (ours["gradual found"], ours["gradual missed"]) == (3, 0)
