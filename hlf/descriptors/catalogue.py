"""Importing this registers every descriptor."""

from hlf.descriptors import mpeg7, texture, words
from hlf.descriptors.backbones import image_text
from hlf.descriptors.frame import colour, geometric_blur
from hlf.descriptors.frame import texture as grey_texture
