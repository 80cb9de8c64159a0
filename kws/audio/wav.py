"""The WAV header, read by hand because libsndfile trusts its sizes and cannot follow a pipe."""

import io
import struct
from typing import NamedTuple

_EXTENSIBLE = 0xFFFE
_SUBTYPES = {
    (1, 8): "PCM_U8",
    (1, 16): "PCM_16",
    (1, 24): "PCM_24",
    (1, 32): "PCM_32",
    (3, 32): "FLOAT",
    (3, 64): "DOUBLE",
    (6, 8): "ALAW",
    (7, 8): "ULAW",
}
_UNKNOWN_FROM = 0x7FFF0000  # programs that write to pipes put about 2 or 4 GB in the header
_MAX_CHUNK_BYTES = 1 << 26


class Layout(NamedTuple):
    """How samples lie in a stream. `subtype` is libsndfile's name, or None if compressed."""

    rate: int
    channels: int = 1
    subtype: str | None = "PCM_16"
    frame_bytes: int = 2
    data_bytes: int | None = None


def read_layout(stream: io.BufferedIOBase, *, is_pipe: bool) -> Layout | None:
    """Read from just after "RIFF" to the first sample. None if the header is broken."""
    layout = None
    stream.read(8)
    while len(head := stream.read(8)) == 8:
        name, size = struct.unpack("<4sI", head)
        if name == b"data":
            unknown = size in (0, 0xFFFFFFFF) or (size >= _UNKNOWN_FROM and is_pipe)
            return layout and layout._replace(data_bytes=None if unknown else size)
        body = stream.read(min(size + size % 2, _MAX_CHUNK_BYTES))
        if name == b"fmt " and len(body) >= 16:
            tag, channels, rate, _, _, bits = struct.unpack("<HHIIHH", body[:16])
            if tag == _EXTENSIBLE:
                tag = int.from_bytes(body[24:26], "little")
            layout = Layout(rate, channels, _SUBTYPES.get((tag, bits)), channels * bits // 8)
    return None
