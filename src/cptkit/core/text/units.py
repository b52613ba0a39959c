"""Which units are multiples of which: GiB of B, ms of s."""

import functools
import re
from collections import Counter

import pandas as pd

_MULTIPLES = {f"{letter}i": 1024.0**n for n, letter in enumerate("KMGTPE", 1)} | {"k": 1e3}
_MULTIPLES |= {letter: 1000.0**n for n, letter in enumerate("KMGTP", 1)}
# These begin too many other units, such as mph and ct, to count before any but the metric ones.
_FRACTIONS = {"h": 100, "c": 1e-2, "m": 1e-3, "μ": 1e-6, "u": 1e-6, "n": 1e-9, "p": 1e-12}
_METRIC = r"(?:m[23]?|[sglLAFHJMNSTVWΩ]|Ah|Wh|Hz|Pa|Sv|Gy|bar|mol|sec)(?:/.*)?"
_SECONDS = {"sec": 1, "min": 60, "h": 3600, "hr": 3600, "hour": 3600, "d": 86_400, "day": 86_400}


@functools.lru_cache(1024)
def bases_of(unit: str) -> dict[str, float]:
    """Each unit that this one may be a multiple of, with how many of it."""
    if seconds := _SECONDS.get(unit.removesuffix("s")):
        return {"s": seconds}
    bases = {unit: 1.0}
    for prefix, size in (_MULTIPLES | _FRACTIONS).items():
        base = unit.removeprefix(prefix)
        if (
            base != unit
            and not base.startswith("i")
            and (prefix in _MULTIPLES or re.fullmatch(_METRIC, base))
        ):
            power = int(base[1]) if re.match("m[23]", base) else 1
            bases["s" if base == "sec" else base] = size**power
    return bases


def commonest_base(units: pd.Series) -> tuple[str, int]:
    """The unit of which most of these are multiples, and how many are."""
    counts: Counter[str] = Counter()
    for unit, count in units.value_counts().items():
        counts.update(dict.fromkeys(bases_of(unit), count))
    return counts.most_common(1)[0]
