"""Pure functions of keyframes."""
