"""User-facing text as data: an id, an English template and parameters, rendered at the edge.

Babel extracts each constructor call for gettext, with the id as the message context. The id and the
templates must therefore be string literals.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from gettext import NullTranslations
from typing import Any

_translations = NullTranslations()


class Message:
    """A text for the user. Code tests its `id` and `parameters`, never its rendered text.

    `template` has `str.format` placeholders. A parameter may be another message, and a list or tuple
    is rendered as its items, separated by commas.
    """

    def __init__(self, id: str, template: str, /, **parameters: Any) -> None:
        self.id = id
        self.template = template
        self.parameters = {
            name: tuple(value) if isinstance(value, list) else value for name, value in parameters.items()
        }

    def translate_template(self) -> str:
        """Return the template in the current language."""
        return _translations.pgettext(self.id, self.template)

    def __str__(self) -> str:
        values = {
            name: ", ".join(map(str, value)) if isinstance(value, tuple) else value
            for name, value in self.parameters.items()
        }
        return self.translate_template().format_map(values)

    def __format__(self, format_spec: str) -> str:
        return format(str(self), format_spec)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.id!r}, {self.parameters!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Message) and (self.id, self.parameters) == (other.id, other.parameters)

    def __hash__(self) -> int:
        return hash(self.id)


class PluralMessage(Message):
    """A message whose grammatical number follows its parameter `count`."""

    def __init__(self, id: str, singular: str, plural: str, /, *, count: Any, **parameters: Any) -> None:
        super().__init__(id, singular, count=int(count), **parameters)
        self.plural = plural

    def translate_template(self) -> str:
        """Return the template for `count` in the current language."""
        count: Any = self.parameters["count"]
        return _translations.npgettext(self.id, self.template, self.plural, count)


class MessageSequence(Message):
    """Whole sentences in a row, such as an error and its hint. It has the id and parameters of the first."""

    def __init__(self, first: Message, /, *others: Message | None) -> None:
        super().__init__(first.id, first.template, **first.parameters)
        self.messages = (first, *filter(None, others))

    def __str__(self) -> str:
        return " ".join(map(str, self.messages))


def render_messages(messages: Iterable[Message]) -> list[str]:
    """Return the text of each of `messages` in the current language."""
    return [str(message) for message in messages]


def get_translations() -> NullTranslations:
    """Return the catalog with which messages and templates are rendered."""
    return _translations


@contextmanager
def use_translations(translations: NullTranslations) -> Iterator[None]:
    """Render every message of this process with `translations` until the block ends."""
    global _translations
    previous, _translations = _translations, translations
    try:
        yield
    finally:
        _translations = previous
