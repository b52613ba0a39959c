"""Checks of options that several detectors have, alone, against each other and against the series."""

from typing import Any

import numpy as np

from cptkit.core import checks
from cptkit.core.contract import Sample
from cptkit.core.durations import as_duration


def at_most_one(**options: Any) -> None:
    """Refuse two options that each settle the same thing."""
    given = [name for name, value in options.items() if value is not None]
    if len(given) > 1:
        raise ValueError(f"with {given[0]}, {given[1]} does not apply. Give only one or the other.")


def refuse_beside(name: str, value: Any, **others: Any) -> None:
    """Refuse options that have nothing left to decide once `name` is given."""
    for other, given in others.items() if value is not None else ():
        at_most_one(**{name: value, other: given})


def rows_of(name: str, duration: Any, data: Sample) -> int:
    """How many observations a duration typically holds in this series."""
    length = as_duration(name, duration)
    times = data.instants
    if times is None or (length.months and times.dtype.kind != "M"):
        raise ValueError(
            f"{name}={duration!r} is a duration, but the series has no dates. Give it a date index, or give "
            f"{name} as a number of observations."
        )
    if length.months:  # a month begins at local midnight
        times = np.maximum.accumulate(data.dates)  # type: ignore[arg-type]
    rows = length.rows_in(times)
    if rows is None:
        raise ValueError(f"the series is too short: it spans less than {name}={duration!r}.")
    return rows


def require_length(data: Sample, min_size: int, n_changes: int | None = None) -> None:
    """Refuse a series that cannot hold `n_changes` changes, or else one."""
    count = 1 if n_changes is None else n_changes
    if data.n < (count + 1) * min_size:
        data.require((count + 1) * min_size, f"room for {count} change(s) with min_size={min_size}")


class MinSizeError(ValueError):
    """`min_size` is below the `least` that a method can work with."""

    def __init__(self, message: str, least: int = 0) -> None:
        super().__init__(message)
        self.least = least


def require_min_size(min_size: int, least: int, reason: str) -> None:
    if min_size < least:
        raise MinSizeError(f"{reason}, so min_size must be at least {least}, not {min_size}.", least)


def require_freedom(min_size: int, n_parameters: int) -> None:
    """Refuse segments so short that their parameters would fit any data exactly."""
    if min_size <= n_parameters:
        raise MinSizeError(
            f"min_size must exceed the number of parameters, {n_parameters}, but it is {min_size}.",
            n_parameters + 1,
        )


def require_count(found: int, n_changes: int, min_size: int) -> None:
    """Refuse to return fewer changes than were asked for."""
    if found < n_changes:
        raise ValueError(
            f"this search leaves room for only {found} of n_changes={n_changes} with min_size={min_size}. "
            "Ask for fewer, or use pelt, which places them jointly."
        )


def whole_numbers(name: str, value: Any, least: int) -> tuple[int, ...]:
    """One number or several, sorted and without repeats."""
    given = value if checks.is_sequence(value) else [value]
    if not len(given):
        raise ValueError(f"{name} is empty: give at least one number.")
    return tuple(sorted({checks.integer(name, each, least) for each in given}))
