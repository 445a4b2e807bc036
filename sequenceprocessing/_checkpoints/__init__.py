"""Checkpoints of transformers and sentence-transformers: finding, reading and writing them."""
