"""Extracts the phrases of a note that the lexicon does not match."""

from midas_es.miners.notes.negation_scope import OTHER_WORD_TAG, TaggedSpan, iter_tagged_spans
from midas_es.miners.notes.phrase_matcher import PhraseMatcher, remove_overlapping_matches
from midas_es.miners.notes.tokenizer import TOKEN_PATTERN, normalize_token

_MIN_WORD_LENGTH = 3


def find_unmatched_phrases(note: str, matcher: PhraseMatcher) -> dict[str, str]:
    """Return the unmatched unigrams and bigrams of `note`, as a map from their stems to their spelling."""
    words = matcher.tokenize_note(note)
    spellings = [normalize_token(token) for token in TOKEN_PATTERN.findall(note)]
    spans = iter_tagged_spans(
        words, remove_overlapping_matches(matcher.find_matches(words)), matcher.ignored_stems
    )
    phrases = {}
    previous: TaggedSpan | None = None
    for span in spans:
        if (
            span.tag == OTHER_WORD_TAG
            and len(spellings[span.start]) >= _MIN_WORD_LENGTH
            and spellings[span.start].isalpha()
        ):
            previous_tag = previous.tag if previous else None
            starts = (
                [span.start] if previous_tag not in ("negator", "doubt") else []
            )  # "sin x" is not an occurrence of x
            if previous and previous_tag in (OTHER_WORD_TAG, "negator"):
                starts.append(previous.start)
            for start in starts:
                if all(word.isalpha() for word in spellings[start : span.end]):
                    key = " ".join(words[index].stem for index in sorted({start, span.start}))
                    phrases[key] = " ".join(spellings[start : span.end])
        previous = span
    return phrases
