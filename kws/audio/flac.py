"""The MD5 signature in a FLAC's STREAMINFO block (RFC 9639), which FFmpeg does not check."""

import hashlib

import numpy as np

from kws.base.types import Ints


class Signature:
    def __init__(self, stream_info: bytes) -> None:
        packed = int.from_bytes(stream_info[10:18], "big")
        self._bits, self._left = (packed >> 36 & 31) + 1, packed & (1 << 36) - 1
        self._expected, self._found = stream_info[18:34], hashlib.md5(usedforsecurity=False)

    def update(self, samples: Ints, channels: int) -> None:
        """Interleaved, and filling their integers from the top, as FFmpeg gives them."""
        values = (samples.ravel() >> 8 * samples.itemsize - self._bits).astype("<i4")
        self._found.update(
            values.view(np.uint8).reshape(-1, 4)[:, : (self._bits + 7) // 8].tobytes()
        )
        self._left -= len(values) // channels

    @property
    def is_wrong(self) -> bool:
        """An encoder on a pipe leaves it at zero, and joined files have only the first one's."""
        return not self._left and self._expected not in (bytes(16), self._found.digest())
