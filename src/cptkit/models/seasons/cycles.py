"""Where each observation falls in a cycle: of the calendar, or of so many steps."""

import math
from typing import NamedTuple

import numpy as np

from cptkit.core.contract import Sample
from cptkit.core.durations import Duration
from cptkit.models.constants import LEAST_CYCLES

_MOST_BINS = 4096
_DAY = np.timedelta64(1, "D")
_MEAN_DAYS = {"day": 1.0, "week": 7.0, "month": 365.2425 / 12, "year": 365.2425}


class Cycle(NamedTuple):
    """A period in steps, and how many of them have passed at each observation.

    `bins` is how finely its profile is resolved. `name` is that of a cycle of the calendar.
    """

    period: float
    turns: np.ndarray
    bins: int
    name: str | None = None

    def at(self, rows: np.ndarray | slice) -> "Cycle":
        return self._replace(turns=self.turns[rows])

    def holds(self, other: "Cycle") -> bool:
        """Whether the other fits into this one a whole number of times, to the eye, as a day into a week."""
        times = self.period / other.period
        cycles = max(other.turns[-1] - other.turns[0], 1.0)
        slip = 0.01 if other.name and self.name else 2  # in cycles, over the whole series
        return round(times) >= 1 and abs(times / round(times) - 1) * cycles < slip


class Grid(NamedTuple):
    """The observations' places in steps of their usual spacing, with gaps left open. Months count as even.

    With dates, `days` is the length of a step.
    """

    steps: np.ndarray
    dates: np.ndarray | None = None
    days: float = math.nan

    @classmethod
    def of(cls, data: Sample) -> "Grid":
        if data.clock is None or data.tied:
            return cls(data.times - data.times[0])
        spacings = np.diff(data.clock)
        usual = float(np.median(spacings if data.positions is None else spacings / np.diff(data.positions)))
        months = round(usual / _MEAN_DAYS["month"])
        if data.dates is not None and abs(usual - months * _MEAN_DAYS["month"]) < months:
            usual = months * _MEAN_DAYS["month"]
        steps = spacings / usual
        even = np.abs(steps - np.rint(steps)).max() < 0.15 and steps.min() > 0.5
        return cls(np.append(0.0, (np.rint(steps) if even else steps).cumsum()), data.dates, usual)

    def at(self, rows: np.ndarray | slice) -> "Grid":
        return Grid(self.steps[rows], None if self.dates is None else self.dates[rows], self.days)

    @property
    def span(self) -> float:
        return float(self.steps[-1] - self.steps[0]) + 1

    def cycle(self, period: float) -> Cycle:
        """The cycle of so many steps."""
        whole = period == round(period) and not (self.steps % 1).any()
        bins = period if whole else min(max(4 * period, 32), max(len(self.steps) / 4, 4))
        return Cycle(float(period), self.steps / period, int(min(bins, _MOST_BINS)))

    def lasting(self, duration: Duration) -> Cycle:
        """The cycle of this duration."""
        if duration.months:
            years, rest = divmod(duration.months, 12)
            return self.calendar("month", duration.months) if rest else self.calendar("year", years)
        return self.calendar("week") if duration.days == 7 else self.calendar("day", duration.days)

    def calendar(self, name: str, count: float = 1) -> Cycle:
        """The cycle of `count` days, weeks, months or years, by the clock on the wall."""
        assert self.dates is not None
        period = count * _MEAN_DAYS[name] / self.days
        period = round(period) if abs(period - round(period)) < 1e-6 * period else period
        days, called = count * _MEAN_DAYS[name], name if count == 1 else ""
        if name in ("day", "week"):
            turns = (self.dates - self.dates[0]) / _DAY / days
        elif self.days > 27:
            turns = self.steps / period
        else:
            one = np.timedelta64(1, "M") if name == "month" else np.timedelta64(1, "Y")
            opened = self.dates.astype("datetime64[M]" if name == "month" else "datetime64[Y]")
            length = ((opened + one).astype("datetime64[D]") - opened) / _DAY
            turns = (opened.astype(np.int64) + (self.dates - opened) / _DAY / length) / count
            # Within a month or a year, the time of day belongs to the day's own cycle.
            bins = max(round(min(period, days, len(turns) / 4)), 4)
            return Cycle(float(period), turns - np.floor(turns[0]), bins, called)
        return self.cycle(period)._replace(turns=turns, name=called)

    def calendar_cycles(self) -> list[Cycle]:
        """Those cycles of the calendar that the dates can show, shortest first."""
        names = () if self.dates is None else _MEAN_DAYS
        return [
            self.calendar(name)
            for name in names
            if 1.99 <= _MEAN_DAYS[name] / self.days <= self.span / (LEAST_CYCLES - 0.05)
        ]
