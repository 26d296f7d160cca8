"""Dividing a video into shots, and choosing their keyframes."""
