"""Finding the audio that saved hits point into."""

from collections.abc import Sequence
from pathlib import Path

from kws.corpus.finding import read_corpora
from kws.evaluation.names import resolve_names
from kws.formats.hits import HitTable, Scope, Searched, read_hits, read_scope


def load_hits(
    path: Path, audio: Sequence[str]
) -> tuple[HitTable, Scope | None, dict[str, Searched]]:
    """The audio is looked for under `audio`, then where the sidecar says, then by its name."""
    hits, scope = read_hits(path), read_scope(path)
    searched = {name: Searched(name, 0, name) for name in hits.recording.names}
    searched |= {each.name: each for each in scope.recordings} if scope else {}
    given = {u.recording: u.source.location for u in read_corpora(map(Path, audio)).utterances}
    for name, known in resolve_names(searched, given).items():
        if known in given:
            searched[name] = Searched(name, searched[name].seconds, given[known])
    return hits, scope, searched
