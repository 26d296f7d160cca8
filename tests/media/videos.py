"""Videos made from stills, so that their shots are known."""

from fractions import Fraction
from itertools import chain

import av
import numpy as np
from PIL import Image

RATE = 25


def scene(seed, size=(160, 120)):
    """``(H, W, 3)`` uint8 with detail at every scale, as photos have. No two seeds look alike."""
    random = np.random.default_rng(seed)
    picture = np.zeros((size[1], size[0], 3)) + random.uniform(80, 170, 3)
    for cell, strength in ((48, 45), (16, 35), (6, 25)):
        shape = (size[1] // cell + 2, size[0] // cell + 2)
        noise = random.uniform(0, 170, (*shape, 1)) + random.uniform(0, 85, (*shape, 3))
        layer = Image.fromarray(noise.astype(np.uint8)).resize(size, Image.Resampling.BICUBIC)
        picture += (np.asarray(layer) / 127.5 - 1) * strength * 1.5
    return picture.clip(0, 255).astype(np.uint8)


def hold(picture, seconds, rate=RATE):
    return [picture] * round(seconds * rate)


def pan(picture, size, seconds, pixels_per_frame, rate=RATE):
    """A window of ``size`` that moves right and then back over a wider picture."""
    room = picture.shape[1] - size[0]
    steps = np.arange(round(seconds * rate)) * pixels_per_frame
    lefts = room - np.abs(room - steps % (2 * room))
    return [picture[: size[1], left : left + size[0]] for left in lefts.astype(int)]


def dissolve(old, new, frames):
    """Join two lists of frames, blending the last ``frames`` of one into the first of the other."""
    shares = (np.arange(frames) + 0.5) / frames
    pairs = zip(old[-frames:], new[:frames], shares, strict=True)
    blends = [((1 - share) * a + share * b).round().astype(np.uint8) for a, b, share in pairs]
    return old[:-frames] + blends + new[frames:]


def write_video(path, frames, *, rate=RATE, codec="libx264", times=None, options=None, setup=None):
    """Encode RGB arrays. ``times`` are seconds; ``setup`` may change the stream before it opens."""
    frames = iter(frames)
    first = next(frames)
    path.parent.mkdir(parents=True, exist_ok=True)
    if options is None:
        options = {"preset": "superfast", "crf": "20"} if codec == "libx264" else {"b": "1500k"}
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=rate, options=options)
        encoder = stream.codec_context
        encoder.height, encoder.width = first.shape[:2]
        encoder.pix_fmt, encoder.thread_count = "yuv420p", 1
        if times is not None:
            encoder.time_base = Fraction(1, 1000)
        if setup:
            setup(stream)
        # Untagged HD is shown as BT.709.
        matrix = "ITU709" if encoder.width >= 1280 or encoder.height > 576 else "ITU601"
        converter = av.video.reformatter.VideoReformatter()
        for number, pixels in enumerate(chain([first], frames)):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), format="rgb24")
            frame = converter.reformat(
                frame,
                format=encoder.pix_fmt,
                dst_colorspace=matrix,
                dst_color_range=encoder.color_range or "MPEG",
                threads=1,
            )
            frame.pts = number if times is None else round(times[number] * 1000)
            frame.time_base = 1 / Fraction(rate) if times is None else Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def slide_show(path, stills, seconds=1.0, size=(160, 120), **encoding):
    """Show each still, an image file or an array, for ``seconds`` (one number, or one each)."""
    frames = []
    for still, length in zip(stills, np.broadcast_to(seconds, len(stills)), strict=True):
        image = Image.fromarray(still) if isinstance(still, np.ndarray) else Image.open(still)
        pixels = np.asarray(image.convert("RGB").resize(size, Image.Resampling.BICUBIC))
        frames += hold(pixels, length, encoding.get("rate", RATE))
    return write_video(path, frames, **encoding)
