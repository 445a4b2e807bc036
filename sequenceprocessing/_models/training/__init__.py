"""One way to train every model."""
