"""Everything that derives knowledge from data: facts, detectors, note mining and rule induction."""
