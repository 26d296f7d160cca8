"""Pure functions of keyframes, and their extraction into the cache."""
