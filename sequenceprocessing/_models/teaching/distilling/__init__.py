"""A small model that learns a larger one's answers."""
