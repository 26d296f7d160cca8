"""Small results whose right rendering is known."""

from io import BytesIO

import numpy as np
from PIL import Image

from hlf.collection import Collection
from hlf.models.system import RegionCutout
from hlf.report.results import Highlight, Results

ODD_NAMES = ("=1+1", "<b>", "../x", "a/b", "007", "</script><!--", "__proto__", '[red]"a,b";$x^$')


def encoded(pixels, format):
    buffer = BytesIO()
    Image.fromarray(np.asarray(pixels, dtype=np.uint8)).save(buffer, format)
    return buffer.getvalue()


GREY = encoded(np.full((24, 32, 3), 200), "JPEG")
THIRDS = np.repeat([[0, 1, 2]], 8, axis=1).repeat(12, axis=0)  # left, middle, right
THIRDS_PNG = encoded(THIRDS, "PNG")
RIGHT_THIRD = RegionCutout("type 0", "photos/a.jpg", 2, GREY, encoded(THIRDS == 2, "PNG"))


def explain_left(concept, rows):
    return [Highlight(THIRDS_PNG, np.array([1e-6, -0.5, 0.0])) for _ in rows]


def results_of(scores, labels=None, concepts=("sky",), columns=None, **more):
    """Results with a keyframe per shot, named 0.jpg, 1.jpg and so on."""
    scores = np.asarray(scores, dtype=np.float32).reshape(-1, len(concepts))
    names = [f"{row}.jpg" for row in range(len(scores))]
    columns = {"path": names, "file": [f"/photos/{name}" for name in names], **(columns or {})}
    shots = Collection.of(columns, concepts, labels)
    defaults = {
        "title": "Photos",
        "shots": shots,
        "scores": scores,
        "best": np.broadcast_to(np.arange(len(scores))[:, None], scores.shape),
        "keyframes": shots,
        "previews": lambda rows: [GREY] * len(rows),
    }
    return Results(**defaults | more)


def judged(**more):
    """In order of confidence: present, absent, not judged, present | absent, present."""
    own = {"ap": 34 / 45, "chance": 0.6, "val_ap": 0.5, "precision": None, "positives": 3}
    own["channels"] = {"edges": {"ap": 0.25, "val_ap": None, "weight": 0.125}, "<i>": {"ap": 0.5}}
    return results_of(
        [0.1, 0.9, 0.6, 0.8, 0.7, 0.3],
        [1, 1, 1, 0, -1, 0],
        thresholds=np.array([0.5]),
        metrics={"mean_ap": 34 / 45, "concepts": {"sky": own}},
        **more,
    )
