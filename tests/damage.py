"""Damage that keeps a file's size."""

import re


def flip(path, at=None):
    """One bit. In JSON it is by default that of a digit, so that the file still parses."""
    content = bytearray(path.read_bytes())
    if at is None:
        digits = list(re.finditer(rb'": ?\[?-?\d\.\d', content)) if path.suffix == ".json" else []
        at = digits[-1].end() - 1 if digits else len(content) * 3 // 4
    content[at] ^= 1
    path.write_bytes(content)
