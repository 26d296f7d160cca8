"""Pictures of a thesaurus's region types, which a model carries with it."""

import numpy as np
from PIL import Image

from hlf.descriptors.words import Words
from hlf.extraction.dataset import FeatureSet
from hlf.extraction.pictures import Preview, RegionMap, decoded, encoded
from hlf.models.channel import Feature
from hlf.models.encoders.thesaurus import Thesaurus
from hlf.models.system import RegionCutout

_MOST_PICTURES = 200
_SIDE = 128
_BACKDROP = (128, 128, 128)


def cut_out_types(feature: Feature, training: FeatureSet) -> list[RegionCutout]:
    """Pictures of a fitted feature's region types, evenly thinned out if there are very many."""
    descriptor, thesaurus = feature.descriptor, feature.encoder
    if isinstance(descriptor, Words) or not isinstance(thesaurus, Thesaurus):
        return []
    if (segmentation := descriptor.regions()) is None:
        return []
    origins = thesaurus.state["origins"].cpu().numpy()
    numbers = np.arange(0, len(origins), -(-len(origins) // _MOST_PICTURES))
    sources = training.take(origins[numbers, 0])
    return [
        RegionCutout(f"{number + 1}", path, label, *_cut_out(preview, region_map, label))
        for number, label, path, preview, region_map in zip(
            numbers.tolist(),
            origins[numbers, 1].tolist(),
            sources.collection.keyframes["path"],
            sources.files(Preview()),
            sources.files(RegionMap(segmentation)),
            strict=True,
        )
    ]


def _cut_out(preview: bytes, region_map: bytes, label: int) -> tuple[bytes, bytes]:
    picture = decoded(preview)
    inside = Image.fromarray(np.asarray(decoded(region_map)) == label)
    mask = inside.resize(picture.size, Image.Resampling.NEAREST)
    alone = Image.composite(picture, Image.new("RGB", picture.size, _BACKDROP), mask)
    box = mask.getbbox()
    alone = alone.crop(box)
    alone.thumbnail((_SIDE, _SIDE))
    mask = mask.crop(box).resize(alone.size, Image.Resampling.NEAREST)
    levels = Image.fromarray(np.asarray(mask).astype(bool).astype(np.uint8))
    return encoded(alone, "JPEG", quality=85), encoded(levels, "PNG")
