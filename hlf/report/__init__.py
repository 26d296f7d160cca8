"""Results for looking at: plots, TensorBoard and the HTML page."""
