"""Arrays of every layout, the protocols by which they are shared, and operations on whole arrays."""
