"""The names of `terms` lists: categories of findings, and the reserved lists that define the grammar."""

from collections.abc import Mapping, Sequence
from functools import cache
lazy from importlib.resources import files

from midas_es.engine.symbols import TableNames
lazy from midas_es.engine.knowledge_base import build_knowledge_base

Lexicon = Mapping[str, Sequence[str]]

STANDARD_CATEGORIES = ("tamper", "fault", "clean", "vacant", "low_use", "no_access")

# kb/words_grammar.rules says what each of these lists does.
CUE_LISTS = frozenset(
    {"negator", "ruled_out", "doubt", "confirmed", "clause_break", "or_word", "harmless"}
    | {"set_aside", "set_aside_after", "next_door", "own_word"}
)
TROUBLE_LIST, OCCUPIED_LIST = "trouble", "lived_in"
WORD_LISTS = frozenset(
    {"linking_word", "seeing_word", "subject_word", "ordinary_word", "portuguese_word", "after_portuguese_no"}
    | {"vague_word", "premises_word"}
)
SYNONYM_LISTS = frozenset({"short_form", "same_word"})
# kb/words_context.rules says what each of these lists does.
CONTEXT_LISTS = frozenset(
    {"reporting_word", "attribution_word", "claimant_word", "witness_word", "verifying_word"}
    | {"verifying_filler", "solar_word", "ambiguous_word", "meter_word", "wiring_word", "supply_word"}
    | {"evidence_word", "attachment_word", "setting_word", "location_word", "genitive_word"}
    | {"unrelated_word", "other_utility_word", "topic_word", "removal_word", "generic_device_word"}
    | {"purpose_word", "seal_word", "passive_word", "qualifying_word"}
)
RESERVED_LISTS = CUE_LISTS | WORD_LISTS | CONTEXT_LISTS | SYNONYM_LISTS | {TROUBLE_LIST, OCCUPIED_LIST}

MAYBE_PREFIX, CLAIMED_PREFIX = "maybe_", "claimed_"
CLAIMABLE_CATEGORIES = ("vacant", "low_use")  # the categories that have a `claimed_` fact
SOLAR_ONLY_FACT = "solar_only"  # qualifies `low_use`, and is no category


def list_categories(lexicon: Lexicon) -> list[str]:
    """Return the standard categories, then the custom ones of `lexicon`. `terms maybe_x` belongs to x."""
    names = {name.removeprefix(MAYBE_PREFIX) for name in lexicon if name not in RESERVED_LISTS}
    return [*STANDARD_CATEGORIES, *sorted(names.difference(STANDARD_CATEGORIES))]


def add_default_context(lexicon: Lexicon) -> Lexicon:
    """Return `lexicon`, extended with the shipped words_context.rules if it lacks any of `CONTEXT_LISTS`."""
    if lexicon.keys() >= CONTEXT_LISTS:
        return lexicon
    defaults = _load_default_context()
    return {**lexicon, **{name: (*defaults[name], *lexicon.get(name, ())) for name in defaults}}


@cache
def _load_default_context() -> Lexicon:
    file = files("midas_es.kb") / "words_context.rules"
    return build_knowledge_base({file.name: file.read_text("utf-8")}, table_names=TableNames()).lexicon
