"""Regions lit up in their keyframe, as on the page."""

import numpy as np
import torch
from numpy.typing import ArrayLike
from PIL import Image

_VEIL, _VEIL_OPACITY = (8.0, 10.0, 20.0), 0.68
_OUTLINE = (255.0, 200.0, 60.0)


def overlay(image: ArrayLike, labels: ArrayLike, gains: ArrayLike) -> Image.Image:
    """Darken a keyframe except where its regions raised the score.

    The region of largest gain keeps its brightness, and those with at least half are outlined.

    Args:
        image: ``(H, W, 3)`` uint8.
        labels: ``(h, w)`` region numbers from 0, stretched over the whole image.
        gains: ``(R,)``, how much the confidence falls when each region is left out.
    """
    from kornia.geometry import resize
    from kornia.morphology import gradient

    picture = torch.from_numpy(np.array(image, dtype=np.float32))
    raised = np.fmax(np.asarray(gains, dtype=np.float64), 0)
    shares = (raised / (raised.max() or 1))[np.asarray(labels, dtype=int)]
    maps = torch.from_numpy(np.array([shares, shares >= 0.5], dtype=np.float32))
    strength, strong = resize(maps, (picture.shape[0], picture.shape[1]))  # (H, W) each
    outline = gradient((strong > 0.5).float()[None, None], torch.ones(3, 3))[0, 0]
    picture = picture.lerp(torch.tensor(_VEIL), _VEIL_OPACITY * (1 - strength[..., None]))
    picture = picture.lerp(torch.tensor(_OUTLINE), outline[..., None])
    return Image.fromarray(picture.round().byte().numpy())
