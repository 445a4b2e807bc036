"""What a graph is made of: sizes, nodes and their listings."""
