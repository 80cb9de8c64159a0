"""Log mel energies and MFCCs, equal to python_speech_features' but in blocks and float32."""

from functools import cache

import numpy as np
import scipy.fft
from python_speech_features import get_filterbanks

from kws.audio.windows import Windowed, windows
from kws.base.settings import Features
from kws.base.types import FRAME_RATE, SAMPLE_RATE, Floats

WINDOW = 200
HOP = SAMPLE_RATE // FRAME_RATE
FFT_SIZE = 256
SPLICE = 4  # frames on each side that second-order deltas reach
LIFTER = 22
_FULL_SCALE = 32768
_ENERGY_FLOOR = 1e-7  # far below 16-bit quantisation noise; keeps digital silence finite
_HAMMING = np.hamming(WINDOW).astype(np.float32)


@cache
def _mel_filters(settings: Features) -> Floats:
    """(2 x bins, bands): takes squared real and imaginary parts, interleaved, to energies."""
    filters = get_filterbanks(
        settings.bands, FFT_SIZE, SAMPLE_RATE, settings.low_hz, settings.high_hz
    )
    return np.asarray(filters.T.repeat(2, axis=0) * _FULL_SCALE**2 / FFT_SIZE, np.float32)


class LogMel:
    """Samples in, (frames, bands) out. Frame t starts at t / 100 seconds."""

    def __init__(self, settings: Features) -> None:
        self._filters = _mel_filters(settings)
        weight = np.float32(settings.preemphasis)
        self._emphasis = Windowed(lambda x: x[1:] - weight * x[:-1], 1, 0, zeros=True)
        self._frames = Windowed(self._energies, 0, WINDOW - 1, stride=HOP, zeros=True, tail=HOP - 1)

    def push(self, samples: Floats, final: bool = False) -> Floats:
        return self._frames.push(self._emphasis.push(samples, final), final)

    def _energies(self, samples: Floats) -> Floats:
        frames = windows(samples, WINDOW, HOP)
        padded = np.zeros((len(frames), FFT_SIZE), np.float32)
        np.multiply(frames, _HAMMING, out=padded[:, :WINDOW])
        parts = scipy.fft.rfft(padded).view(np.float32)
        energies = np.square(parts, out=parts) @ self._filters
        return np.asarray(np.log(np.maximum(energies, _ENERGY_FLOOR, out=energies)))


def cepstral_matrix(settings: Features) -> Floats:
    """(bands, cepstra): the liftered DCT."""
    dct = scipy.fft.dct(np.eye(settings.bands), norm="ortho")[:, : settings.cepstra]
    return np.asarray(dct * (1 + LIFTER / 2 * np.sin(np.pi * np.arange(settings.cepstra) / LIFTER)))


def delta_matrix(settings: Features) -> Floats:
    """Takes nine spliced frames of log energies to MFCCs, deltas and deltas of deltas."""
    slope = np.arange(-2, 3) / 10
    filters = [np.pad([1.0], SPLICE), np.pad(slope, 2), np.convolve(slope, slope)]
    return np.asarray(np.kron(np.transpose(filters), cepstral_matrix(settings)), np.float32)


def spliced_projection(matrix: Floats) -> Windowed:
    """A stream that multiplies each frame, with four on either side, by `matrix`."""
    return Windowed(
        lambda rows: np.ascontiguousarray(windows(rows, 2 * SPLICE + 1)) @ matrix, SPLICE, SPLICE
    )


class Mfcc:
    """Samples in, (frames, 3 x cepstra) out."""

    def __init__(self, settings: Features) -> None:
        self._log_mel = LogMel(settings)
        self._cepstra = spliced_projection(delta_matrix(settings))

    def push(self, samples: Floats, final: bool = False) -> Floats:
        return self._cepstra.push(self._log_mel.push(samples, final), final)
