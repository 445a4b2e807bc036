"""Functions of packed batches."""
