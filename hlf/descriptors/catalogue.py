"""Importing this registers every descriptor."""

from hlf.descriptors import mpeg7, texture, words
from hlf.descriptors.backbones import image_text
from hlf.descriptors.frame import (
    colour_histogram,
    colour_moments,
    cooccurrence,
    correlogram,
    edges,
    geometric_blur,
    wavelet,
)
