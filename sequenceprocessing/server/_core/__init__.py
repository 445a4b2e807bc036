"""Choosing a model, queueing for it and running batches. Nothing here knows HTTP."""
