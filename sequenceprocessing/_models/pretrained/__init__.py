"""The backbone that is a checkpoint."""
