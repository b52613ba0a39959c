"""What each option means. A method's docstring describes its own, and those that many share are here.

An entry under "Parameters" reads ``name : type`` or ``name : type, default TEXT``, with its meaning indented
below. Whatever it leaves out comes from the signature's default, and then from `SHARED`.
"""

import inspect
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from cptkit.core.checks import FAMILIES, PENALTIES


class Option(NamedTuple):
    """An option's default and meaning, as text for a person."""

    default: str = ""
    meaning: str = ""


SHARED = {
    "penalty": Option(
        "",
        f"The penalty for each change: {', '.join(PENALTIES)}, or a number on the -2 log-likelihood scale.",
    ),
    "n_changes": Option("none", "Exactly this many changes."),
    "max_changes": Option("no cap", "At most this many changes."),
    "min_size": Option("", 'The shortest segment: a count, or a duration such as "6h".'),
    "min_change": Option(
        "none", 'The least `size` to report: in the data\'s units, or a percentage such as "3%".'
    ),
    "sigma": Option("estimated", "The noise deviation, in the data's units."),
    "alpha": Option("", "The chance of any false alarm."),
    "family": Option("", f"The distribution of the data: {', '.join(FAMILIES)}."),
    "covariates": Option("none", "Up to 20 regressors. An intercept is always fitted."),
    "weights": Option("none", "Each observation's relative precision: numbers, or the name of a column."),
    "exposure": Option(
        "none",
        "The trials or the exposure behind each count: numbers, or the name of a column. The change is in "
        "the rate.",
    ),
    "cost": Option(
        "none",
        "Your own: a function of a segment's values, or an object with ruptures' `fit` and `error`. A "
        "numeric `penalty` is on its scale.",
    ),
    "prune": Option(
        "if no trial split raises the cost",
        "With `cost`, whether to assume that splitting a segment never raises its cost. False is exact for "
        "any cost, and quadratic.",
    ),
    "n_permutations": Option(
        "199, or 2 / `alpha` if more",
        "Permutations for each test. It stops once it cannot reject, so a p-value above `alpha` is rough.",
    ),
    "interval": Option(
        "",
        '"asymptotic" is the published interval. "safe" widens it to hold every place that a '
        "likelihood-ratio test keeps.",
    ),
    "arl0": Option("30 n", "The mean run length to a false alarm, from 20 to 1e12."),
    "lookahead": Option("", "Observations read past an alarm to settle where its change is, up to 1,000."),
    "seed": Option("", "Seeds the random numbers."),
}
SHARED_BY_MONITORS = {
    "arl0": Option("10,000", "The mean number of points watched before a false alarm, from 20 to 1e12."),
    "threshold": Option("from `arl0`", "The value of the statistic that raises an alarm."),
    "mean": Option("learned", "The known mean. It needs `sigma`, and leaves no baseline to learn."),
    "sigma": Option("learned", "The known noise deviation."),
    "side": Option("", 'Which shifts raise an alarm: "both", "up" or "down".'),
}

_HEADING = re.compile(r"^(\S.*)\n-{3,}\n", re.MULTILINE)
_ENTRY = re.compile(r"^(\S.*)((?:\n +.*)*)", re.MULTILINE)


def sections(function: Callable[..., Any]) -> dict[str, str]:
    """A NumPy-style docstring by its headings. The text before the first is under ""."""
    summary, *rest = _HEADING.split(inspect.getdoc(function) or "")
    return {"": summary.strip()} | dict(zip(rest[::2], map(str.strip, rest[1::2]), strict=True))


def documented(function: Callable[..., Any]) -> dict[str, Option]:
    """What a docstring says of each parameter."""
    found = {}
    for header, meaning in _ENTRY.findall(sections(function).get("Parameters", "")):
        names, _, kind = header.partition(":")
        for name in names.split(","):
            found[name.strip()] = Option(kind.partition(", default ")[2], " ".join(meaning.split()))
    return found


def describe(
    function: Callable[..., Any], defaults: Mapping[str, Any], shared: Mapping[str, Option]
) -> dict[str, Option]:
    """The text for each option in `defaults`, where None stands for a default that the method works out."""
    own, described = documented(function), {}
    for name, value in defaults.items():
        written, usual = own.get(name, Option()), shared.get(name, Option())
        literal = "" if value is None else f'"{value}"' if isinstance(value, str) else str(value)
        described[name] = Option(
            written.default or literal or usual.default, written.meaning or usual.meaning
        )
    return described
