"""Normalizes text for comparison, and sanitizes it for display."""

import re
import unicodedata


def normalize_text(text: str) -> str:
    """Return `text` without case, accents or outer spaces, so that `Panadería` equals `PANADERIA`."""
    if text.isascii():
        return text.strip().lower()
    characters = unicodedata.normalize("NFKD", text.strip().casefold())
    return "".join(character for character in characters if not unicodedata.combining(character))


def normalize_texts(texts: list[str]) -> list[str]:
    """Apply `normalize_text` to each of `texts`, with a fast path for ASCII."""
    if "".join(texts).isascii():
        return list(map(str.lower, map(str.strip, texts)))
    return list(map(normalize_text, texts))


# Control characters, and bidirectional overrides and isolates.
_UNPRINTABLE_PATTERN = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def sanitize_text(text: str) -> str:
    """Replace the control characters of `text`, except newlines, with a space or U+FFFD."""
    return _UNPRINTABLE_PATTERN.sub(lambda match: " " if match[0].isspace() else "\ufffd", text)
