"""Mining of new lexicon phrases from notes with known inspection results."""
