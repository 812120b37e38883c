"""Errors that the user can correct."""

from collections.abc import Iterable
from difflib import get_close_matches

from midas_es.common.messages import Message, MessageSequence

_MIN_SIMILARITY = 0.7


class InputError(Exception):
    """Invalid data, rules or options. `message` names the cause, and ends with what to do about it."""

    def __init__(self, message: Message, *hints: Message | None) -> None:
        self.message = MessageSequence(message, *hints) if any(hints) else message
        super().__init__(self.message)


class UsageError(InputError):
    """An option that is invalid whatever the files contain."""


def suggest_name(name: str, known_names: Iterable[str]) -> Message | None:
    """Return a hint with the one of `known_names` that is most like `name`, or None if none is similar."""
    matches = get_close_matches(name.lower(), sorted(known_names), n=1, cutoff=_MIN_SIMILARITY)
    return Message("hint.similar-name", "Did you mean `{name}`?", name=matches[0]) if matches else None
