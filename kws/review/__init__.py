"""Hits for people to look at and listen to."""
