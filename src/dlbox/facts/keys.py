"""Read OpenPGP public keys (RFC 4880), since a minimal host and the controller may both lack gpg."""

import base64
import hashlib
import re
from collections.abc import Iterator

_PUBLIC_KEY = 6


def dearmor(key: bytes) -> bytes:
    """The binary form of an ASCII-armoured key. A binary key is returned as it is, and a damaged one as empty."""
    blocks = re.findall(rb"BEGIN PGP PUBLIC KEY BLOCK-----(.*?)-----END", key, re.DOTALL)
    if not blocks:
        return key
    # Header lines hold a colon, and the checksum line starts with "=".
    bodies = (re.findall(rb"^\s*([A-Za-z0-9+/]+=*)\s*$", block, re.MULTILINE) for block in blocks)
    try:
        return b"".join(base64.b64decode(b"".join(body)) for body in bodies)
    except ValueError:
        return b""


def fingerprints(key: bytes) -> tuple[str, ...]:
    """The fingerprint of every primary key in a keyring, or none if any part of it is malformed."""
    try:
        bodies = [body for tag, body in _packets(dearmor(key)) if tag == _PUBLIC_KEY]
        return tuple(hashlib.sha1(b"\x99" + len(body).to_bytes(2, "big") + body).hexdigest().upper() for body in bodies)
    except (ValueError, IndexError, OverflowError):
        return ()


def _packets(data: bytes) -> Iterator[tuple[int, bytes]]:
    """The tag and the body of each packet, in the old or the new format (RFC 4880, section 4.2)."""
    at = 0
    while at < len(data):
        head, first = data[at], data[at + 1]
        if not head & 0x80 or (head & 0x43) == 3 or (head & 0x40 and 224 <= first < 255):
            raise ValueError("not a packet of known length")
        if not head & 0x40:
            tag, start = (head >> 2) & 15, at + 1 + (1 << (head & 3))
            length = int.from_bytes(data[at + 1 : start], "big")
        elif first < 192:
            tag, start, length = head & 63, at + 2, first
        elif first < 224:
            tag, start, length = head & 63, at + 3, ((first - 192) << 8) + data[at + 2] + 192
        else:
            tag, start, length = head & 63, at + 6, int.from_bytes(data[at + 2 : at + 6], "big")
        at = start + length
        if at > len(data):
            raise ValueError("cut short")
        yield tag, data[start:at]
