"""Function objects: thin, immutable descriptions of native functions."""
