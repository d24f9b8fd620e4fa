"""Unpacks one member of a zip, if every tool would unpack the same bytes from it.

`zipfile` goes by the directory alone and stops at the size that is stated there. `unzip` goes by
the member's own header, and stops where its stream does.
"""

import struct
import zlib
from collections.abc import Iterator
from typing import IO, NamedTuple
from zipfile import ZIP_STORED, BadZipFile, ZipInfo

CHUNK = 2**20
HAS_DESCRIPTOR = 0x08
LOCAL_HEADER = struct.Struct("<4s2xHH4xIIIHH")

_PATCHED_OR_ENCRYPTED = 0x61


class _Header(NamedTuple):
    """What stands before a member's name and data (PKWARE's APPNOTE, section 4.3.7)."""

    signature: bytes
    flags: int
    method: int
    crc: int
    packed: int
    size: int
    name_length: int
    extra_length: int


def data_offset(file: IO[bytes], entry: ZipInfo) -> int:
    header = _header(file, entry)
    return entry.header_offset + LOCAL_HEADER.size + header.name_length + header.extra_length


def unpack(file: IO[bytes], entry: ZipInfo) -> Iterator[bytes]:
    """The member's bytes, a chunk at a time, however many they are. Raises `BadZipFile`."""
    header = _header(file, entry)
    name = file.read(header.name_length).decode(errors="replace")
    stated = entry.CRC, entry.compress_size, entry.file_size
    if (
        (header.signature, name, header.method) != (b"PK\3\4", entry.filename, entry.compress_type)
        or (header.flags ^ entry.flag_bits) & HAS_DESCRIPTOR
        or not (header.flags & HAS_DESCRIPTOR or (header.crc, header.packed, header.size) == stated)
    ):
        raise BadZipFile("its header is not the directory's")
    if (header.flags | entry.flag_bits) & _PATCHED_OR_ENCRYPTED:
        raise BadZipFile("it is patched or encrypted")
    file.seek(data_offset(file, entry))
    size, crc = entry.compress_size, 0
    packed = (file.read(min(CHUNK, size - done)) for done in range(0, size, CHUNK))
    for chunk in packed if entry.compress_type == ZIP_STORED else _inflate(packed):
        crc = zlib.crc32(chunk, crc)
        yield chunk
    if crc != entry.CRC:
        raise BadZipFile("its CRC-32 is wrong")


def _header(file: IO[bytes], entry: ZipInfo) -> _Header:
    file.seek(entry.header_offset)
    return _Header(*LOCAL_HEADER.unpack(file.read(LOCAL_HEADER.size)))


def _inflate(packed: Iterator[bytes]) -> Iterator[bytes]:
    stream = zlib.decompressobj(-zlib.MAX_WBITS)
    try:
        for data in packed:
            while chunk := stream.decompress(data, CHUNK):
                yield chunk
                data = b"" if stream.eof else stream.unconsumed_tail
            if stream.unused_data:
                raise BadZipFile("it has bytes after the end of its stream")
    except zlib.error as error:
        raise BadZipFile(str(error)) from error
    if not stream.eof:
        raise BadZipFile("its stream is cut short")
