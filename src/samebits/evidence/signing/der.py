"""Puts a time-stamp reply's unsigned sets in the order that a strict DER parser demands.

A token is a CMS SignedData, in which only the signed attributes must be DER (RFC 5652, sections 1
and 5.3). So authorities list their certificates as a chain, where DER sorts a SET OF by its
members' bytes (X.690, section 11.6). The signature covers none of the sets that are sorted here.
"""

from collections.abc import Iterator
from typing import NamedTuple

_SEQUENCE, _SET, _FIELD_0, _FIELD_1 = 0x30, 0x31, 0xA0, 0xA1

# From outside in: TimeStampResp, its ContentInfo, that one's content, and the SignedData.
_WAY_IN = (_SEQUENCE, _SEQUENCE, _FIELD_0, _SEQUENCE)
# Its digestAlgorithms and signerInfos, its certificates, and its crls.
_SETS = (_SET, _FIELD_0, _FIELD_1)


class _Element(NamedTuple):
    tag: int
    header: bytes
    content: bytes


def with_sorted_sets(reply: bytes) -> bytes:
    """The same bytes in another order. Raises `ValueError` where the lengths do not add up."""
    return _sorted(reply, _WAY_IN)


def _sorted(data: bytes, way_in: tuple[int, ...]) -> bytes:
    parts = []
    for tag, header, content in _elements(data):
        if way_in and tag == way_in[0]:
            content = _sorted(content, way_in[1:])
        elif not way_in and tag in _SETS:
            content = b"".join(sorted(each.header + each.content for each in _elements(content)))
        parts += [header, content]
    return b"".join(parts)


def _elements(data: bytes) -> Iterator[_Element]:
    at = 0
    while at < len(data):
        start, length = at + 2, int.from_bytes(data[at + 1 : at + 2])
        if length > 0x7F:  # Then the rest of it counts the bytes that hold the length.
            start += length - 0x80
            length = int.from_bytes(data[at + 2 : start])
        if start + length > len(data):
            raise ValueError("it is not ASN.1, or is cut short")
        yield _Element(data[at], data[at:start], data[start : start + length])
        at = start + length
