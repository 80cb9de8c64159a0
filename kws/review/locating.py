"""Finding the audio that saved hits point into."""

from collections.abc import Sequence
from pathlib import Path

from kws.corpus.discovery import read_corpora
from kws.corpus.names import resolve_names
from kws.formats.hits import HitTable, SearchedRecording, Sidecar, read_hits, read_sidecar


def load_hits(
    path: Path, audio: Sequence[str]
) -> tuple[HitTable, Sidecar | None, dict[str, SearchedRecording]]:
    """The audio is looked for under `audio`, then where the sidecar says, then by its name."""
    hits, sidecar = read_hits(path), read_sidecar(path)
    searched = {name: SearchedRecording(name, 0, name) for name in hits.recording.names}
    searched |= {each.name: each for each in sidecar.recordings} if sidecar else {}
    given = {u.recording: u.source.location for u in read_corpora(map(Path, audio)).utterances}
    for name, known in resolve_names(searched, given).items():
        if known in given:
            searched[name] = SearchedRecording(name, searched[name].seconds, given[known])
    return hits, sidecar, searched
