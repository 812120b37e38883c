"""Detects the encoding of tables, rule files and column maps. Valid UTF-8 never reaches chardet."""

import codecs
import re
from dataclasses import dataclass

lazy import chardet

from midas_es.common.messages import Message

_WIDE_ENCODINGS = ("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")
# Factors for chardet's confidence: a few words fit several code pages, and Windows-1252 is the usual one.
# Latin-1 stands for Windows-1252 text that contains an undefined byte.
_CODE_PAGE_PRIORS = {"cp1252": 2, "iso8859-1": 1, "cp850": 1, "mac-roman": 1}
_SAMPLE_BYTES = 1024
_FIRST_NON_ASCII_BYTE = 0x80
_NON_LETTERS_TO_SPACES = bytes(
    byte if byte >= _FIRST_NON_ASCII_BYTE or chr(byte).isalpha() else ord(" ") for byte in range(256)
)
_BOM = "\ufeff"


def is_utf8(content: bytes) -> bool:
    """Return whether `content` is valid UTF-8."""
    try:
        content.decode()
    except UnicodeDecodeError:
        return False
    return True


def detect_wide_encoding(content: bytes) -> str | None:
    """Return the UTF-16 or UTF-32 codec of a file that starts with `content`, or None. A BOM is optional."""
    if b"\0" not in content[:_SAMPLE_BYTES]:
        return None
    encoding = chardet.detect(
        content[:_SAMPLE_BYTES], include_encodings=_WIDE_ENCODINGS, compat_names=False, no_match_encoding=None
    )["encoding"]
    return encoding if encoding in _WIDE_ENCODINGS else None


def detect_code_page(content: bytes) -> str:
    """Return the single-byte encoding of `content`.

    chardet scores only the start of its input, so it gets the distinct words with a non-ASCII byte.
    """
    words = set(content.translate(_NON_LETTERS_TO_SPACES).split())
    sample = b" ".join(
        sorted(word for word in words if min(word) < _FIRST_NON_ASCII_BYTE and not is_utf8(word))
    )
    results = chardet.detect_all(
        b" %b " % sample, ignore_threshold=True, include_encodings=_CODE_PAGE_PRIORS, compat_names=False
    )
    scores = {result["encoding"]: result["confidence"] for result in results if sample}
    encoding = max(_CODE_PAGE_PRIORS, key=lambda name: scores.get(name, 0) * _CODE_PAGE_PRIORS[name])
    return encoding.replace("iso8859-1", "cp1252")


@dataclass(frozen=True)
class TextFile:
    """A decoded file, and what is needed to encode an edited `text` in the same way."""

    text: str  # without a BOM, and with LF line ends
    encoding: str
    bom: str
    newline: str

    def encode_text(self, text: str) -> bytes:
        """Encode `text` with the file's encoding, BOM and line ends."""
        return (self.bom + text.replace("\n", self.newline)).encode(self.encoding)


def decode_file(content: bytes) -> TextFile:
    """Decode `content`, or raise `ValueError` with a `Message` that locates the invalid byte."""
    encoding = detect_wide_encoding(content)
    if encoding in ("utf-16", "utf-32"):  # these codecs would discard the byte order
        encoding += "-le" if content.startswith(codecs.BOM_LE) else "-be"
    elif encoding is None:
        # One line of non-ASCII UTF-8 rules out a code page, which would misread that line.
        has_utf8 = content.startswith(codecs.BOM_UTF8) or any(
            not line.isascii() and is_utf8(line) for line in content.splitlines()
        )
        encoding = "utf-8" if has_utf8 or content.isascii() else detect_code_page(content)
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        line_number = len(re.split(r"\r\n?|\n", content[: error.start].decode(encoding)))
        raise ValueError(
            Message(
                "import.invalid-byte",
                "line {line} has the byte 0x{byte:02X}, which is not valid {encoding}. Correct that "
                "line, and save the file as UTF-8.",
                line=line_number,
                byte=content[error.start],
                encoding=encoding,
            )
        ) from error
    newline = re.search(r"\r\n?|\n", text)
    return TextFile(
        re.sub(r"\r\n?", "\n", text.removeprefix(_BOM)),
        encoding,
        _BOM if text.startswith(_BOM) else "",
        newline[0] if newline else "\n",
    )
