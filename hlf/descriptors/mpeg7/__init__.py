"""The six MPEG-7 descriptors of image regions, as the standard's reference software gives them."""

from hlf.descriptors.mpeg7.descriptor import Mpeg7, mpeg7

__all__ = ["Mpeg7", "mpeg7"]
