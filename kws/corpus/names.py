"""Telling that `calls/a.wav` in one file and `a` in another are the same recording."""

import re
from collections.abc import Iterable

from kws.base.errors import KwsError
from kws.corpus.layouts import without_audio_suffix


def _parts(name: str) -> list[str]:
    """From the file's name outwards. A CTM has underscores where a name has spaces."""
    return re.split(r"[/\\]", "_".join(without_audio_suffix(name).split()))[::-1]


def resolve_names(names: Iterable[str], known: Iterable[str]) -> dict[str, str]:
    """For each name, the known one whose path ends the most like it; itself if there is none."""
    known = set(known)
    resolved = {name: name for name in names}
    if not (open_names := [name for name in resolved if name not in known]):
        return resolved
    by_ending: dict[tuple[str, ...], list[str]] = {}
    for other in sorted(known - resolved.keys()):
        parts = _parts(other)
        for length in range(1, len(parts) + 1):
            by_ending.setdefault(tuple(parts[:length]), []).append(other)
    claims: dict[str, list[tuple[int, str]]] = {}
    for name in open_names:
        parts = _parts(name)
        for length in range(len(parts), 0, -1):
            if fitting := by_ending.get(tuple(parts[:length])):
                if len(fitting) > 1:
                    raise _ambiguous(name, fitting)
                claims.setdefault(fitting[0], []).append((-length, name))
                break
    for other, claimants in claims.items():
        best = [name for length, name in claimants if length == min(claimants)[0]]
        if len(best) > 1:
            raise _ambiguous(other, best)
        resolved[best[0]] = other
    return resolved


def _ambiguous(name: str, others: list[str]) -> KwsError:
    return KwsError(
        f'the recording "{name}" could be "{others[0]}" or "{others[1]}"; '
        "name recordings alike in the hits and the reference"
    )
