"""A recogniser's output, kept sparse: about three of its thousand tokens in a frame."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kws.base.types import Floats, Seconds
from kws.recogniser.ctc_forward import Lattice
from kws.recogniser.vocabulary import UNKNOWN, Vocabulary

# On held-out speech, keeping four times as many finds no more names.
_LOWEST_PROBABILITY, _MOST_PER_FRAME = 1e-4, 16
# In frames. A token comes a little after its sound begins, and the last before its word ends.
_EARLIER, _LATER = 1.4, 1.3
_HEADER = struct.Struct("<BII")  # channel, start, frames


class Posteriors(NamedTuple):
    """Consecutive frames of one channel."""

    channel: int
    start: int  # in the recogniser's frames, from the start of the recording
    lattice: Lattice

    @classmethod
    def of(cls, channel: int, start: int, dense: Floats) -> "Posteriors":
        """From probabilities (frames, tokens), rounded as an index stores them."""
        rank = max(0, dense.shape[1] - _MOST_PER_FRAME)
        lowest = np.partition(dense, rank, axis=1)[:, rank, None]
        kept = (dense >= _LOWEST_PROBABILITY) & (dense >= lowest)
        kept &= kept.cumsum(axis=1) <= 2 * _MOST_PER_FRAME  # of ties
        kept[np.arange(len(dense)), dense.argmax(axis=1)] = True
        probabilities = dense[kept].astype(np.float16).astype(np.float64)
        first = np.append(0, kept.sum(axis=1).cumsum())
        return cls(channel, start, Lattice(first, np.nonzero(kept)[1].copy(), probabilities))

    @property
    def end(self) -> int:
        return self.start + len(self.lattice.first) - 1

    def between(self, start: int, end: int) -> "Posteriors":
        start = min(max(start, self.start), self.end)
        first = self.lattice.first[start - self.start : max(start, end) - self.start + 1]
        (_, tokens, probabilities), entries = self.lattice, slice(first[0], first[-1])
        lattice = Lattice(first - first[0], tokens[entries], probabilities[entries])
        return Posteriors(self.channel, start, lattice)

    def joined(self, later: "Posteriors") -> "Posteriors":
        ours, theirs = self.lattice, later.lattice
        first = np.append(ours.first, theirs.first[1:] + ours.first[-1])
        tokens = np.append(ours.tokens, theirs.tokens)
        probabilities = np.append(ours.probabilities, theirs.probabilities)
        return self._replace(lattice=Lattice(first, tokens, probabilities))

    def best_path(self) -> tuple[np.ndarray, Floats]:
        """(frames,) each: the likeliest token and its probability."""
        first, tokens, probabilities = self.lattice
        frames = np.repeat(np.arange(len(first) - 1), np.diff(first))
        best = np.lexsort((probabilities, frames))[first[1:] - 1]
        return tokens[best], probabilities[best]

    def to_bytes(self) -> bytes:
        first, tokens, probabilities = self.lattice
        columns = np.diff(first).astype("u1"), tokens.astype("<u2"), probabilities.astype("<f2")
        return _HEADER.pack(self.channel, self.start, len(first) - 1) + b"".join(
            map(bytes, columns)
        )


def read_posteriors(path: Path) -> Iterator[Posteriors]:
    with path.open("rb") as file:
        while header := file.read(_HEADER.size):
            channel, start, frames = _HEADER.unpack(header)
            first = np.append(0, np.fromfile(file, "u1", frames).cumsum(dtype=np.int64))
            tokens = np.fromfile(file, "<u2", first[-1]).astype(np.int64)
            probabilities = np.fromfile(file, "<f2", first[-1]).astype(np.float64)
            yield Posteriors(channel, start, Lattice(first, tokens, probabilities))


def word_times(first: float, last: float, vocabulary: Vocabulary) -> tuple[Seconds, Seconds]:
    """From the frames of its first and last tokens, which mark no edges themselves."""
    start, end = (max(0, t * vocabulary.frame_seconds) for t in (first - _EARLIER, last + _LATER))
    return round(start, 2), round(end, 2)


def greedy_words(
    posteriors: Posteriors, vocabulary: Vocabulary
) -> list[tuple[Seconds, Seconds, str]]:
    """The words of the best path, with times that do not overlap."""
    tokens = posteriors.best_path()[0].tolist()
    words: list[tuple[int, int, str]] = []
    is_open = False
    for frame, (previous, token) in enumerate(zip([-1, *tokens], tokens, strict=False)):
        for letter in vocabulary.texts[token].replace(UNKNOWN, " ") if token != previous else "":
            if letter != " ":
                first, _, text = words.pop() if is_open else (frame, frame, "")
                words.append((first, frame, text + letter))
            is_open = letter != " "
    origin, timed = posteriors.start, []
    for i, (first, last, text) in enumerate(words):
        start, end = word_times(origin + first, origin + last, vocabulary)
        if i + 1 < len(words):
            end = min(end, word_times(origin + words[i + 1][0], 0, vocabulary)[0])
        timed.append((start, max(start, end), text))
    return timed
