"""Token passing, and the graphs that it runs on."""
