"""Hits against a reference: matching, metrics, sweeps and plots."""
