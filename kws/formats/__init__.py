"""Hits and references, in and out."""
