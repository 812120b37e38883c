"""Classification of inspectors' free-text notes with a lexicon."""
