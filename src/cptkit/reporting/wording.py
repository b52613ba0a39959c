"""Dates, numbers and changes in plain words."""

import functools
import math

import numpy as np
import pandas as pd

from cptkit.core.display import readable
from cptkit.models.kinds import Kind, kind_of
from cptkit.result.segmentation import Segmentation

_NAMED_COLUMNS, _LISTED_COLUMNS = 3, 10


def number(value: float, beside: float | None = None) -> str:
    """Four significant digits, or as many more as tell it from the number `beside` it."""
    if not math.isfinite(value):
        return "undefined"
    gap = 0 if beside is None or not math.isfinite(beside) else abs(value - beside)
    if 0 < gap < abs(value) / 100:
        return f"{value:,.{min(15, 3 + math.ceil(math.log10(abs(value) / gap)))}g}"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else readable(float(value))


class Wording:
    """Says when a fit's changes were, and what moved."""

    def __init__(self, fit: Segmentation) -> None:
        self._fit, self._index, self._segments = fit, fit.series.index, fit.segments
        self.names = fit.series.sample.names

    def when(self, position: int) -> str:
        label = self._index[position]
        if isinstance(self._index, pd.DatetimeIndex):
            return label.strftime(self._date_format) if self._date_format else str(label)
        return f"position {label:,}" if self._fit.series.labels is None else str(label)

    def span(self, first: int, last: int) -> str:
        if first == last:
            return self.when(first)
        return f"{self.when(first)} to {self.when(last).removeprefix('position ')}"

    def when_within(self, position: int, first: int, last: int) -> str:
        """A place, with its interval on a second line unless that is the place alone."""
        return self.when(position) + (f"\n{self.span(first, last)}" if first < last else "")

    def step(self, before: float, after: float, others: tuple[str, ...]) -> str:
        """A change of level, which may be in `others` of a segment's parameters too."""
        subject = "The level" if self._fit.assumed.sloped or np.ndim(self._fit.season) else "The average"
        if others:
            subject = f"In a change of level or {others[0].replace('sd', 'spread')}, {subject.lower()}"
        return f"{_move(subject, np.array([before, after]))}."

    @functools.cached_property
    def _date_format(self) -> str | None:
        """The shortest form that loses nothing."""
        index = self._index.tz_localize(None)
        ticks = index.to_numpy()
        for unit, pattern in (("D", "%Y-%m-%d"), ("m", "%Y-%m-%d %H:%M"), ("s", "%Y-%m-%d %H:%M:%S")):
            if (ticks.astype(f"datetime64[{unit}]") == ticks).all():
                return pattern + (" %Z" if self._index.tz is not None and unit != "D" else "")
        return None

    @functools.cached_property
    def slope_unit(self) -> tuple[str, float]:
        """A span that suits the series, and its length on the fit's clock."""
        index = self._index
        if isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex):
            days = (index[-1] - index[0]) / pd.Timedelta(days=1)
            spans = (("year", 365.25), ("day", 1.0), ("hour", 1 / 24))
            return next(((name, size) for name, size in spans if days >= 3 * size), ("second", 1 / 86400))
        if isinstance(index, pd.PeriodIndex):
            return "period", 1.0
        if self._fit.series.sample.clock is None:
            return "observation", 1.0
        return ("year" if str(index.name).lower() == "year" else f"unit of {index.name or 'the index'}"), 1.0

    @functools.cached_property
    def parameters(self) -> dict[str, np.ndarray]:
        """(segments, columns) arrays of the mean, the deviation and any slope, which is per `slope_unit`."""
        found = {}
        for name in ("mean", "sd", "slope"):
            columns = [each for each in self._segments if each == name or each.startswith(f"{name}_")]
            if len(columns) >= len(self.names):
                found[name] = self._segments[columns[: len(self.names)]].to_numpy(float)
        return found | ({"slope": found["slope"] * self.slope_unit[1]} if "slope" in found else {})

    @functools.cached_property
    def strengths(self) -> np.ndarray:
        """(changes, columns): each change's size against the noise, to pick the few that are worth naming."""
        mean, sd = self.parameters["mean"], self.parameters["sd"]
        noise = np.maximum(np.hypot(sd[1:], sd[:-1]), np.finfo(float).eps * np.abs(mean).max(axis=0) + 1e-300)
        moves = np.diff(mean, axis=0)
        if "slope" in self.parameters:  # how far the lines part, halfway along the shorter segment
            times, starts = self._fit.series.sample.times, self._fit.finding.changepoints
            spans = np.diff(times[np.r_[0, starts, -1]]) / self.slope_unit[1]
            bends = np.diff(self.parameters["slope"], axis=0) * np.minimum(spans[1:], spans[:-1])[:, None] / 2
            moves = np.hypot(self._steps, bends)
        # A column with no value on one side shows no change.
        return np.nan_to_num(np.hypot(moves, np.diff(sd, axis=0)) / noise, posinf=np.inf)

    @functools.cached_property
    def _steps(self) -> np.ndarray:
        """(changes, columns): how far the signal jumps, beyond what its slope and its season explain."""
        fit, at = self._fit, self._fit.finding.changepoints
        signal, times = fit.signal - fit.season, fit.series.sample.times
        carried = self.parameters["slope"][:-1] / self.slope_unit[1] * (times[at] - times[at - 1])[:, None]
        return signal[at] - signal[at - 1] - carried

    def what(self, change: int) -> str:
        """One change, as a sentence or a few."""
        kinds = self._fit.finding.per_change.get("kind")
        kind = kind_of(self._fit.change_in if kinds is None else str(kinds[change]))
        opening = "" if kind.parameters else f"At this change in {kind.words}, "
        if len(self.names) == 1:
            sentence = opening + self._moved(change, 0, kind)
            return f"{sentence[0].upper()}{sentence[1:]}."
        moved = set(self._fit.moved_columns[change]) if self._fit.moved_columns else set()
        ranked = np.argsort(-self.strengths[change], kind="stable")
        columns = [each for each in ranked if self.names[each] in moved]
        if not columns:
            opening += f"{'no' if opening else 'No'} column stands out alone. The nearest is "
            columns = [ranked[0]]
        sentences = [
            f"{self.names[each]}: {self._moved(change, each, kind)}." for each in columns[:_NAMED_COLUMNS]
        ]
        if others := [self.names[each] for each in columns[_NAMED_COLUMNS:]]:
            more = f" and {len(others) - _LISTED_COLUMNS:,} more" if len(others) > _LISTED_COLUMNS else ""
            sentences.append(f"Also moved: {', '.join(others[:_LISTED_COLUMNS])}{more}.")
        return opening + " ".join(sentences)

    def _moved(self, change: int, column: int, kind: Kind) -> str:
        pairs = {name: values[change : change + 2, column] for name, values in self.parameters.items()}
        relative = len(self.names) > 1  # one column's percentages are those of its effects
        spread = _move("the spread (standard deviation)", pairs["sd"], relative)
        if kind.parameters == ("sd",):
            return spread
        if "slope" not in pairs:
            level = _move("the average", pairs["mean"], relative)
            return level if kind.parameters == ("level",) else f"{level}, and {spread}"
        slope = f"{_move('the slope', pairs['slope'])} per {self.slope_unit[0]}"
        if kind.parameters == ("slope",):
            return slope
        jump = self._steps[change, column]
        return f"the level stepped {'up' if jump > 0 else 'down'} by {number(abs(jump))}, and {slope}"


def _move(subject: str, pair: np.ndarray, relative: bool = False) -> str:
    before, after = pair
    if math.isclose(before, after, rel_tol=1e-13):
        return f"{subject} stayed at {number(before)}"
    verb = "rose" if after > before else "fell"
    words = f"{subject} {verb} from {number(before, after)} to {number(after, before)}"
    if not relative:
        return words
    # A percentage misleads where a series is near zero, or crosses it.
    share = after / before - 1 if before > 0 and after > 0 else math.inf
    percent = f" ({abs(share):.0%})" if 0.01 <= abs(share) <= 2 else ""
    return f"{words}, by {number(abs(after - before))}{percent}"
