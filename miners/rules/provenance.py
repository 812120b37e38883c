"""The header line that identifies the training data of a mined file."""

from dataclasses import dataclass
from hashlib import sha256

import pandas as pd

from midas_es.engine.evaluation.values import convert_to_date
from midas_es.engine.mined_files import PROVENANCE_PATTERN


@dataclass(frozen=True)
class TrainingProvenance:
    """The identity of a training set, by which a backtest detects that a file was mined from its data."""

    checksum: str
    last_inspection_date: str

    @staticmethod
    def from_visits(visits: pd.DataFrame) -> TrainingProvenance:
        """Compute the checksum and the last date of `visits`."""
        hashes = pd.util.hash_pandas_object(visits[["customer_id", "day", "loss"]], index=False).to_numpy()
        last_date = convert_to_date(visits["day"].max()).isoformat() if len(visits) else "none"
        return TrainingProvenance(sha256(hashes.tobytes()).hexdigest()[:12], last_date)

    @staticmethod
    def parse_header(text: str) -> TrainingProvenance | None:
        """Return the provenance in the rule file `text`, or None if it has no such line."""
        return TrainingProvenance(match[1], match[2]) if (match := PROVENANCE_PATTERN.search(text)) else None

    def __str__(self) -> str:
        # `parse_header` reads this line back, so it is not a message and is never translated.
        return f"Mined from inspections {self.checksum}, the last of {self.last_inspection_date}."
