"""Commands on folders as cameras leave them."""

import av
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from hlf import load
from tests.media.videos import scene, slide_show


def write_sound(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w", format="mxf_opatom") as output:
        sound = output.add_stream("pcm_s16le", rate=48000, layout="mono")
        samples = av.AudioFrame.from_ndarray(np.zeros((1, 9600), np.int16), layout="mono")
        samples.rate, samples.pts = 48000, 0
        output.mux(sound.encode(samples))


def test_a_card_gives_each_shot_once_and_accounts_for_every_file(hlf, trained, tmp_path):
    card = tmp_path / "card/CONTENTS"
    for name, codec in (("VIDEO/01AB.MXF", "mpeg2video"), ("PROXY/01AB.MP4", "libx264")):
        slide_show(card / name, [scene(1), scene(2)], codec=codec)
    for name in ("AUDIO/01AB00.MXF", "AUDIO/01AB01.MXF"):
        write_sound(card / name)
    (card / "ICON").mkdir()
    Image.fromarray(scene(1)).save(card / "ICON/01AB.BMP")
    unread = [f"card/CONTENTS/title{number}.psd" for number in range(3)]  # outnumber the clip
    for path in unread:
        (tmp_path / path).touch()

    for command, table in ((["shots"], "labels"), (["detect", f"model={trained}/model"], "scores")):
        said = hlf(*command, "input=card", f"output={table}").err.replace("\n", "")
        assert len(pd.read_csv(f"{table}/{table}.csv")) == 2
        assert pd.read_csv(f"{table}/skipped.csv").path.tolist() == unread
        assert all(name in said for name in ("01AB.MP4", "01AB.BMP", "01AB00.MXF", "01AB01.MXF"))


def test_sound_alone_is_an_error(hlf, tmp_path):
    write_sound(tmp_path / "in/a.mxf")
    assert "a.mxf: it holds sound, and no video" in hlf("shots", "input=in", status=1).err


def test_python_names_the_pictures_that_it_passes_over(trained, tmp_path):
    Image.fromarray(scene(1)).save(tmp_path / "a.jpg")
    (tmp_path / "a.nef").touch()
    model = load(trained / "model")
    with pytest.warns(UserWarning, match=r"a\.nef: the developed photo"):
        assert list(model.predict(tmp_path).index) == [str(tmp_path / "a.jpg")]
    assert list(model.detect(tmp_path).attrs["skipped"]) == [str(tmp_path / "a.nef")]
