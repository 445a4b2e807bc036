"""The container format, and what is saved in it."""
