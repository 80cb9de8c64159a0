"""The stages joined up: audio or an index in, hits out."""
