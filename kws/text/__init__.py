"""From text to phones: the normaliser, lexicons, languages and keyword lists."""
