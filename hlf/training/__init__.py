"""From labels to a fitted system, with Lightning for the neural detector."""
