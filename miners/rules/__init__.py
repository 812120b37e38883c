"""Rule induction from past inspections, and the export of the mined rules."""
