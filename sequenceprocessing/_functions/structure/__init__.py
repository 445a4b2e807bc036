"""Functions that move, join and reduce cells."""
