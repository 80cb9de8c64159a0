"""Corpus layouts in, one `Utterance` record out."""
