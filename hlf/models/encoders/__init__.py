"""From a descriptor's values to a detector's input."""
