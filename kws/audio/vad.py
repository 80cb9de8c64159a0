"""Endpoint detection: speech is whatever rises above the recent noise floor."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kws.audio.cmn import LOOK_AHEAD
from kws.audio.windows import Windowed, windows
from kws.base.settings import Vad
from kws.base.types import FRAME_RATE, Floats, Seconds, seconds_to_frames

_SMOOTHING = 5  # frames
_FALL = 10  # frames
_DECIBELS = 10 / np.log(10)


class SpeechChunk(NamedTuple):
    """Consecutive frames of one speech segment. `final` marks the segment's last chunk."""

    start: int  # in frames of the original file
    rows: Floats  # (frames, bands)
    final: bool
    levels: Floats  # (frames,): mean log energy, before normalisation


def longest_bridged_pause(settings: Vad) -> Seconds:
    """A longer one ends the segment. It is the limit inside a phrase in noise as well."""
    return settings.hangover + (_FALL + LOOK_AHEAD) / FRAME_RATE


class Endpointer:
    """Cuts a stream of frames down to its speech, with a lead of 0.2 s and the hangover."""

    def __init__(self, settings: Vad) -> None:
        self._margin = settings.margin_db / _DECIBELS
        self._floor = seconds_to_frames(settings.floor_seconds)
        hangover = seconds_to_frames(settings.hangover)
        self._smooth = Windowed(lambda x: windows(x, _SMOOTHING).mean(axis=1), _SMOOTHING - 1, 0)
        self._active = Windowed(self._activity, self._floor - 1, 0)
        self._widen = Windowed(
            lambda x: windows(x, hangover + 1 + LOOK_AHEAD).max(axis=1), hangover, LOOK_AHEAD
        )
        self._delay = Windowed(lambda x: x[:-LOOK_AHEAD], 0, LOOK_AHEAD)
        self._position = 0
        self._in_speech = False

    def push(self, log_mel: Floats, rows: Floats, final: bool) -> Iterator[SpeechChunk]:
        """Decide from `log_mel` which of `rows` to keep; they lag by the look-ahead."""
        level = self._smooth.push(log_mel.mean(axis=1), final)
        speech = self._widen.push(self._active.push(level, final), final)
        levels = self._delay.push(level, final)
        edges = np.flatnonzero(np.diff(speech, prepend=self._in_speech)).tolist()
        start = 0
        for edge in edges:
            if self._in_speech:
                yield SpeechChunk(
                    self._position + start, rows[start:edge], True, levels[start:edge]
                )
            start, self._in_speech = edge, not self._in_speech
        if self._in_speech and (final or start < len(rows)):
            yield SpeechChunk(self._position + start, rows[start:], final, levels[start:])
        self._position += len(rows)

    def _activity(self, levels: Floats) -> Floats:
        recent = windows(levels, self._floor)
        now = recent[:, -1]
        risen = now - recent.min(axis=1)
        fallen = recent[:, -_FALL:].max(axis=1) - now  # finds speech that the file starts in
        return np.asarray(np.maximum(risen, fallen) > self._margin, np.float32)
