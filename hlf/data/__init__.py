"""Collections of labelled keyframes, and one reader per label format."""
