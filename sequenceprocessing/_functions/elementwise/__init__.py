"""Functions that work cell by cell."""
