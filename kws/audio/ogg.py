"""The links of an Ogg file (RFC 3533): one, or several if files were joined.

Neither decoder can go from link to link: libsndfile stops, and FFmpeg cannot change rate there.
"""

import struct
import zlib
from typing import BinaryIO, NamedTuple

_PAGE = struct.Struct("<4sxB8xIIIB")  # magic, flags, serial, sequence, checksum, segments
_FIRST, _LAST = 2, 4
_REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
_SEARCHED_AT_ONCE = 1 << 16


class Link(NamedTuple):
    start: int  # in bytes
    end: int
    is_intact: bool
    streams: int


def _checksum(page: bytes) -> int:
    """Ogg's CRC is zlib's with the bits in the other order."""
    blanked = page[:22] + bytes(4) + page[26:]
    mirrored = zlib.crc32(blanked.translate(_REVERSED_BITS), 0xFFFFFFFF) ^ 0xFFFFFFFF
    return int(f"{mirrored:032b}"[::-1], 2)


def _next_page(file: BinaryIO, offset: int) -> tuple[int, int, int, int] | None:
    """Flags, serial and sequence number, and size of the first good page from `offset` on."""
    while True:
        file.seek(offset)
        if len(head := file.read(_PAGE.size)) < _PAGE.size:
            return None
        magic, flags, serial, sequence, checksum, segments = _PAGE.unpack(head)
        sizes = file.read(segments)
        if magic == b"OggS" and _checksum(page := head + sizes + file.read(sum(sizes))) == checksum:
            return flags, serial, sequence, len(page)
        file.seek(offset + 1)
        found = file.read(_SEARCHED_AT_ONCE + 3).find(b"OggS")
        offset += 1 + (_SEARCHED_AT_ONCE if found < 0 else found)


def find_links(file: BinaryIO) -> list[Link]:
    links: list[Link] = []
    expected: dict[int, int] = {}  # the next sequence number of each stream that has not ended
    start = end = streams = 0
    in_order, in_headers = True, True
    while page := _next_page(file, end):
        flags, serial, sequence, size = page
        if flags & _FIRST and not in_headers:
            links.append(Link(start, end, in_order and not expected, streams))
            start, streams, in_order, expected = file.tell() - size, 0, True, {}
        end, in_headers = file.tell(), bool(flags & _FIRST)
        streams += in_headers
        in_order &= expected.pop(serial, 0) == sequence
        if not flags & _LAST:
            expected[serial] = sequence + 1
    return [*links, Link(start, end, in_order and not expected, streams)]
