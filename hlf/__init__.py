"""Learn concepts from keyframes that are labelled as a whole, and find them in video."""
