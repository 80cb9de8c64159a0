"""Where the keywords occur in a reference."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice, pairwise, product
from typing import NamedTuple

from kws.base.types import Seconds
from kws.formats.references import ReferenceWord
from kws.text.normalising import is_hangul, to_words, transcript_words
from kws.text.numbers import MAX_READINGS, readings

_NIST_GAP = 0.5 + 1e-6  # seconds between the words of a phrase in a reference


class Occurrence(NamedTuple):
    keyword: int
    recording: str
    channel: int
    start: Seconds
    end: Seconds


def _forms(keyword: str, language: str) -> set[tuple[str, ...]]:
    """As written, and as each way of reading its numbers."""
    words = to_words(keyword)
    spoken = islice(product(*(readings(word, language) for word in words)), MAX_READINGS**2)
    return {tuple(words), *(tuple(w for way in ways for w in way) for ways in spoken)} - {()}


@lru_cache(maxsize=1 << 16)
def _spoken(text: str, language: str) -> list[str]:
    return [part for word in transcript_words(text) for part in readings(word, language)[0]]


def word_tracks(
    reference: Iterable[ReferenceWord], language: str
) -> dict[tuple[str, int], list[ReferenceWord]]:
    """Each channel's normalised words, in order."""
    tracks: dict[tuple[str, int], list[ReferenceWord]] = {}
    for recording, channel, start, end, text in reference:
        words = [
            ReferenceWord(recording, channel, start, end, word) for word in _spoken(text, language)
        ]
        tracks.setdefault((recording, channel), []).extend(words)
    for track in tracks.values():
        track.sort(key=lambda word: word.start)
    return tracks


def _is_said(form: Sequence[str], words: Sequence[ReferenceWord]) -> bool:
    """A Korean keyword's last word is a stem: a particle may follow it."""
    if len(words) < len(form):
        return False
    *leading, last = (word.text for word in words)
    return (
        leading == list(form[:-1])
        and (last.startswith(form[-1]) if is_hangul(form[-1][-1]) else last == form[-1])
        and all(b.start - a.end <= _NIST_GAP for a, b in pairwise(words))
    )


def find_occurrences(
    keywords: Sequence[str], tracks: Iterable[Sequence[ReferenceWord]], language: str
) -> Iterator[Occurrence]:
    by_first_word: dict[str, list[tuple[int, tuple[str, ...]]]] = {}
    for number, keyword in enumerate(keywords):
        for form in sorted(_forms(keyword, language)):
            by_first_word.setdefault(form[0], []).append((number, form))
    for track in tracks:
        for i, word in enumerate(track):
            text = word.text
            starts = [text[:n] for n in range(1, len(text) + 1)] if not text.isascii() else [text]
            ends = {
                number: track[i + len(form) - 1].end
                for start in starts
                for number, form in by_first_word.get(start, ())
                if _is_said(form, track[i : i + len(form)])
            }
            for number, end in ends.items():
                yield Occurrence(number, word.recording, word.channel, word.start, end)
