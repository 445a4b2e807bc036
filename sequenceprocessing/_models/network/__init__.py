"""The interfaces of a model's parts, and those parts joined in one graph."""
