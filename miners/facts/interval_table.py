"""The `intervals` table as the engine's arrays, with the columns that derive from its stored times."""

import numpy as np
import pandas as pd

from midas_es.common.dates import SECONDS_PER_DAY, SECONDS_PER_HOUR, SECONDS_PER_MINUTE, get_weekday
from midas_es.engine.evaluation import values as vectors
from midas_es.engine.evaluation.values import Vector
from midas_es.miners.facts.time_index import TimeIndexedTable
from midas_es.schema.intervals import LENGTH_SECONDS_COLUMN, START_SECOND_COLUMN


class IntervalTable(TimeIndexedTable):
    """The intervals of `frame`. A time of day is the fractional part of a day number."""

    def __init__(self, frame: pd.DataFrame) -> None:
        super().__init__(frame, "date")

    def _build_column(self, name: str) -> Vector | None:
        starts = self.frame[START_SECOND_COLUMN].to_numpy()
        lengths = self.frame[LENGTH_SECONDS_COLUMN].to_numpy()
        match name:
            case "period_start":
                return np.asarray(self.dates + starts / SECONDS_PER_DAY)
            case "period_end":
                return np.asarray(self.dates + (starts + lengths) / SECONDS_PER_DAY)
            case "minutes":
                return np.asarray(lengths / SECONDS_PER_MINUTE)
            case "hour":
                hours = starts % SECONDS_PER_DAY // SECONDS_PER_HOUR
                return np.asarray(np.where(lengths < SECONDS_PER_DAY, hours, np.nan))
            case "weekday":
                return get_weekday(self.dates + starts // SECONDS_PER_DAY) + 1.0
            case "kw":
                return vectors.round_finite((self.frame["kwh"] * SECONDS_PER_HOUR / lengths).to_numpy())
            case "estimated":
                return vectors.encode_boolean(
                    self.frame.get(name, pd.Series(False, self.frame.index)).to_numpy(bool, na_value=False)
                )
        return super()._build_column(name)
