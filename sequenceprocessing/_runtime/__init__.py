"""From nodes to native programs, and the public faces of both."""
