"""The public classes, which only choose parts."""
