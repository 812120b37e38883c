"""Imports experta, which needs the removed `collections.Mapping`, and undoes its root logger setup."""

import collections
import collections.abc
import logging

_original_root_handlers = logging.root.handlers[:]
collections.Mapping = collections.abc.Mapping  # type: ignore[attr-defined]
try:
    from experta import NOT, Fact, InitialFact, KnowledgeEngine, Rule
    from experta.matchers import ReteMatcher
finally:
    del collections.Mapping  # type: ignore[attr-defined]
    logging.root.handlers[:] = _original_root_handlers
logging.getLogger("experta").setLevel(logging.CRITICAL)

__all__ = ["NOT", "Fact", "InitialFact", "KnowledgeEngine", "ReteMatcher", "Rule"]
