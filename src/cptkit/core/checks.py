"""Checks of arguments. Each returns the value in its plain form, or raises an error that names the cause."""

import datetime
import difflib
import math
import re
from collections.abc import Callable, Collection, Iterable
from typing import Any, NamedTuple, NoReturn

import numpy as np

from cptkit.core.durations import as_duration, is_duration

PENALTIES = ("MBIC", "BIC", "SIC", "AIC", "Hannan-Quinn", "sSIC", "none")
FAMILIES = ("gaussian", "poisson", "exponential", "bernoulli")
_REAL = (float, int, np.floating, np.integer)


def integer(name: str, value: Any, least: int = 0, most: int = 2**62) -> int:
    """A whole number from `least` to `most`."""
    if isinstance(value, bool) or not isinstance(value, _REAL):
        raise TypeError(f"{name} must be a whole number, not {value!r}.")
    if not math.isfinite(value) or value != int(value):
        raise ValueError(f"{name} must be a whole number, not {value}.")
    if not least <= value <= most:
        bound = f"at least {least:,}" if value < least else f"at most {most:,}"
        raise ValueError(f"{name} must be {bound}, not {value}.")
    return int(value)


def number(name: str, value: Any, least: float = -math.inf, most: float = math.inf) -> float:
    """A finite number from `least` to `most`."""
    if isinstance(value, bool) or not isinstance(value, _REAL):
        raise TypeError(f"{name} must be a number, not {value!r}.")
    if not math.isfinite(value):
        raise ValueError(f"{name} must be finite, not {value}.")
    if not least <= float(value) <= most:
        bound = f"at least {least:g}" if value < least else f"at most {most:g}"
        raise ValueError(f"{name} must be {bound}, not {value}.")
    return float(value)


def positive(name: str, value: Any) -> float:
    """A finite number above zero."""
    if number(name, value) <= 0:
        raise ValueError(f"{name} must be positive, not {value}.")
    return float(value)


def probability(name: str, value: Any) -> float:
    """A number strictly between 0 and 1."""
    if not 0 < number(name, value) < 1:
        raise ValueError(f"{name} must lie strictly between 0 and 1, not {value}.")
    return float(value)


def flag(name: str, value: Any) -> bool:
    """True or False."""
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def choice(name: str, value: Any, valid: Collection[str]) -> str:
    """One of the `valid` names, in any letter case."""
    if isinstance(value, str):
        if value in valid:
            return value
        for option in valid:
            if option.lower() == value.lower():
                return option
    raise ValueError(f"unknown {name} {value!r}.{suggestion(value, valid)} Valid: {', '.join(valid)}.")


def suggestion(value: Any, valid: Collection[str]) -> str:
    """A question that offers the nearest valid spelling, or nothing."""
    close = difflib.get_close_matches(str(value), list(valid), n=1)
    return f" Did you mean {close[0]!r}?" if close else ""


class UnknownOptionError(TypeError, ValueError):
    """An option that the method does not take."""


def refuse_option(owner: str, name: str, valid: Collection[str]) -> NoReturn:
    """Refuse an option that `owner` does not take, and list those that it does."""
    raise UnknownOptionError(
        f"{owner} has no option {name!r}.{suggestion(name, valid)} "
        f"Valid options: {', '.join(sorted(valid)) or 'none'}."
    )


def is_sequence(value: Any) -> bool:
    """Whether this is several values where one would also do."""
    return isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) > 0


def _penalty(name: str, value: Any) -> str | float:
    return choice(name, value, PENALTIES) if isinstance(value, str) else number(name, value, 0, 1e300)


def _sigma(name: str, value: Any) -> float | tuple[float, ...]:
    if type(value) is not float and is_sequence(value):
        return tuple(number(name, positive(name, item), most=1e150) for item in value)
    return number(name, positive(name, value), most=1e150)


def _min_size(name: str, value: Any) -> int | str:
    """A count, or a duration as text, which any saved file can hold."""
    if not (isinstance(value, str) or is_duration(value)):
        return integer(name, value, 1)
    duration = as_duration(name, value)
    return value if isinstance(value, str) else str(duration)


class LeastChange(NamedTuple):
    """`min_change` as a size in the data's units, or as a share of the level before. The other is 0."""

    size: float = 0.0
    share: float = 0.0

    def at(self, before: Any) -> Any:
        """The least size from this level."""
        return self.size + self.share * np.abs(before) if self.share else np.full_like(before, self.size)


def least_change(name: str, value: Any) -> LeastChange:
    """A number in the data's units, or a percentage such as "3%"."""
    if not isinstance(value, str):
        return LeastChange(number(name, value, 0))
    if not re.fullmatch(r"(\d+\.?\d*|\.\d+) ?%", value.strip()):
        raise ValueError(
            f"{name} must be a number in the data's units, or a percentage such as '3%', not {value!r}."
        )
    return LeastChange(share=float(value.strip()[:-1]) / 100)


def _min_change(name: str, value: Any) -> float | str:
    size = least_change(name, value).size
    return value if isinstance(value, str) else size


def _period(name: str, value: Any) -> Any:
    """One period or several, with durations as text. The method checks the rest."""
    if is_sequence(value):
        return tuple(_period(name, each) for each in value)
    return str(as_duration(name, value)) if is_duration(value) and not isinstance(value, str) else value


def _days(name: str, value: Any) -> tuple[str, ...]:
    """Dates as ISO text. A time of day or a zone is dropped: a holiday is a day on the local calendar."""
    each = [value] if isinstance(value, str) or not isinstance(value, Iterable) else list(value)
    days = tuple(str(day)[:10] for day in each)
    for day, given in zip(days, each, strict=True):
        try:
            datetime.date.fromisoformat(day if day.count("-") == 2 else "")
        except ValueError:
            raise ValueError(f'{name} must hold dates, such as "2024-12-25", not {given!r}.') from None
    return days


def is_cost_object(value: Any) -> bool:
    """Whether it has ruptures' two methods."""
    return all(callable(getattr(value, method, None)) for method in ("fit", "error"))


def _cost(name: str, value: Any) -> Any:
    if isinstance(value, type):
        raise TypeError(f"{name} must be an instance, such as {value.__name__}(), and not the class.")
    if not (callable(value) or is_cost_object(value)):
        raise TypeError(
            f"{name} must be a function of a segment's values, or an object with ruptures' fit and error, "
            f"not {value!r}. The built-in costs are chosen by change_in and family."
        )
    return value


SHARED_OPTIONS: dict[str, Callable[[str, Any], Any]] = {
    "penalty": _penalty,
    "n_changes": integer,
    "max_changes": integer,
    "min_size": _min_size,
    "min_change": _min_change,
    "period": _period,
    "holidays": _days,
    "sigma": _sigma,
    "alpha": probability,
    "cost": _cost,
    "family": lambda name, value: choice(name, value, FAMILIES),
}
"""The options that mean the same in every method. `detect` checks these, and a method checks its others."""
