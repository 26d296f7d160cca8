"""All that is fitted: tensors in, tensors out."""
