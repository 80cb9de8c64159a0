"""The model folder: its card, and the parts that load when they are first needed."""
