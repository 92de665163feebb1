"""The encoding of a file that is not plain UTF-8."""

import codecs
import re

import chardet

from secondguess.data.formats.opening import Content

WESTERN = "cp1252"
ENCODINGS = (
    *("utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *(f"cp{page}" for page in (874, 932, 949, *range(1250, 1259))),
    *("iso8859-1", "iso8859-2", "koi8-r", "mac-roman", "euc-jp", "gb18030", "big5"),
)
"""What spreadsheets and public data sets use. With every code page in play, a rare one often wins by chance."""
WESTERN_PRIOR = 1.6
"""An English text with a few accents fits many code pages about as well."""
EVIDENCE_BYTES = 64_000
LONG_ASCII = re.compile(rb"([\0-\x7f]{40})[\0-\x7f]+([\0-\x7f]{40})")
STRAY_BYTES = "secondguess.stray_bytes"
"""The error handler for a guessed encoding: a byte that it lacks is read as a browser reads Windows-1252."""


def guess_encoding(content: Content) -> str | None:
    """None if it is no text."""
    evidence = content.start()
    if b"\0" not in evidence:  # UTF-16 shows itself by its zeros.
        evidence = _around_non_ascii(content)
        runs = re.findall(rb"[\x80-\xff]+", evidence)
        # chardet rules UTF-8 out for one damaged letter, which would garble all the others.
        if 2 * sum(run.decode(errors="ignore").encode() == run for run in runs) > len(runs):
            return "utf-8"
    found = chardet.detect_all(
        evidence,
        ignore_threshold=True,
        max_bytes=EVIDENCE_BYTES,
        include_encodings=ENCODINGS,
        prefer_superset=True,
        compat_names=False,
    )
    western = (WESTERN, "iso8859-1")
    best = max(found, key=lambda one: one["confidence"] * (WESTERN_PRIOR if one["encoding"] in western else 1))
    return WESTERN if best["encoding"] in western else best["encoding"]


def _around_non_ascii(content: Content) -> bytes:
    """chardet reads only a file's start, and the first accent may be megabytes in."""
    evidence = b""
    for block in content.blocks():
        evidence = LONG_ASCII.sub(rb"\1 \2", evidence + block)
        if len(evidence) > EVIDENCE_BYTES:
            break
    return evidence


def _as_western(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    byte = error.object[error.start : error.start + 1]
    return byte.decode(WESTERN, errors="ignore") or byte.decode("latin-1"), error.start + 1


codecs.register_error(STRAY_BYTES, _as_western)
