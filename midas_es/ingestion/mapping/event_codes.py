"""Loads the table of event codes, and finds the category of a code."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.resources.abc import Traversable

from midas_es.common.errors import InputError
from midas_es.common.messages import Message
from midas_es.common.text import normalize_text
from midas_es.ingestion.formats.decoding import decode_file
from midas_es.ingestion.mapping.config import convert_to_strings, validate_section
from midas_es.ingestion.mapping.synonyms import normalize_header
from midas_es.schema.events import EVENT_LABELS, EVENT_STANDARDS

_TEXT_SECTION = "texts"
_CODE_PATTERN = re.compile(r"(?P<standard>prime|dlms|is ?15959|iec ?61968)?[ :_-]*(?P<code>\d+([:/.-]\d+)*)")
_STANDARDS_BY_PART_COUNT = {2: "prime", 4: "iec61968"}  # A single number could belong to any standard.


def normalize_code(text: str, standard: str = "", group: str = "") -> str | None:
    """Return `text` as `standard:code`, or None if it is no code or its standard is unknown.

    `standard` applies unless `text` names one, and `group` is the group of a PRIME code.
    """
    if not (match := _CODE_PATTERN.fullmatch(normalize_text(text))):
        return None
    standard = normalize_header(match["standard"] or standard)
    parts = re.split(r"\D", re.sub(r"^(\d+)\.0$", r"\1", match["code"]))
    if len(parts) == 1 and group.isdecimal() and standard in ("", "prime"):
        parts.insert(0, group)
    if not (standard := standard or _STANDARDS_BY_PART_COUNT.get(len(parts), "")):
        return None
    separator = "." if standard == "iec61968" else ":"
    return f"{standard}:{separator.join(part.lstrip('0') or '0' for part in parts)}"


@dataclass(frozen=True)
class EventCodeTable:
    """The category of each qualified code and normalized text."""

    categories: Mapping[str, str]

    def find_category(self, code: str) -> str | None:
        """Return the category of `code`, which is a result of `normalize_code` or a text."""
        return self.categories.get(code) or self.categories.get(normalize_header(code))


def _parse_event_codes(document: Mapping[str, object]) -> EventCodeTable:
    """Convert the TOML `document`, or raise `ValueError` with a `Message`."""
    categories = {normalize_header(category): category for category in EVENT_LABELS}
    file_label = Message("import.event-codes-top-level", "the file")
    for standard, section in validate_section(
        document, file_label, [*EVENT_STANDARDS, _TEXT_SECTION]
    ).items():
        for category, entry in validate_section(section, f"[{standard}]", EVENT_LABELS).items():
            for text in convert_to_strings(entry):
                code = standard != _TEXT_SECTION and normalize_code(text, standard)
                if (other := categories.setdefault(code or normalize_header(text), category)) != category:
                    raise ValueError(
                        Message(
                            "import.event-code-repeated",
                            "[{section}] lists {code} under `{first}` and `{second}`. Remove one.",
                            section=standard,
                            code=text,
                            first=other,
                            second=category,
                        )
                    )
    return EventCodeTable(categories)


def load_event_codes(path: Traversable) -> EventCodeTable:
    """Load the table at `path`, or raise `InputError`."""
    try:
        return _parse_event_codes(tomllib.loads(decode_file(path.read_bytes()).text))
    except (OSError, ValueError, RecursionError) as error:
        cause = error.args[0] if isinstance(error.args[0], Message) else str(error)
        raise InputError(
            Message(
                "import.event-codes-invalid",
                "Cannot use the event codes in {path}: {cause}\n"
                "Correct the file, or delete it to use the shipped codes.",
                path=str(path),
                cause=cause,
            )
        ) from error
