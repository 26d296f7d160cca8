"""Videos as collections of keyframes, decoded once."""
