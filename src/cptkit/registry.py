"""The method table, which drives dispatch, `methods()`, the docs and the contract tests."""

import dataclasses
import functools
import importlib
import importlib.util
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd

from cptkit.core import checks, glossary
from cptkit.detectors.custom import CustomDetector

ANY_NOISE = ("memory", "tails")


@dataclass(frozen=True)
class Method:
    """One row of the table: a detector, or a monitor.

    Attributes
    ----------
    function : "module:name" within cptkit, imported on first use, or a user's detector
    change_in : the kinds of change that it can fit, its default first
    complexity, reference : text for a person
    cost : how its time grows with n. "linear" is up to log factors, "sampling" is linear but for hundreds of
        sweeps or replicates, "variable" is quadratic on some series, and "quadratic" on most
    column_gaps : whether it uses the other values of a row that has a gap in some columns. A method without
        this is given complete rows
    any_index : whether the index may be any x. The rows are sorted by it, and may share a value
    ci, fitted : whether it has intervals, and a fitted signal, of its own
    allows : which of "memory" and heavy "tails" it allows for in the noise. A fit that meets others says so
    online : whether it reads the series one observation at a time
    monitor : whether `function` builds a `Watcher` or a `Learner` from a `Baseline`, and not a `Finding`
    inputs : the options that reach it inside that first argument, and so are not in its signature
    extra : for a method that needs an optional package, the extra and the module that it installs
    bulk : a function like `function` that takes many short series at once, as the rows of an array,
        and finds their changes in mean
    exact : whether it minimises a cost plus `penalty` for each change, and reports that "objective"
    single : whether it finds one change at most
    tests : whether it is a test of no change, whose details have "test_statistic" and "pvalue"
    slack : how many positions off it may place an unmistakable change
    rank : its turn among the well-known methods that the report asks first for a second opinion
    alias_of : the method for which this is another name
    """

    name: str
    family: str
    function: str | CustomDetector
    change_in: tuple[str, ...]
    complexity: str
    reference: str
    multivariate: bool = False
    column_gaps: bool = False
    any_index: bool = False
    cost: Literal["linear", "sampling", "variable", "quadratic"] = "linear"
    ci: bool = False
    fitted: bool = False
    allows: tuple[str, ...] = ANY_NOISE
    online: bool = False
    monitor: bool = False
    inputs: tuple[str, ...] = ()
    extra: tuple[str, str] | None = None
    bulk: str | None = None
    exact: bool = False
    single: bool = False
    tests: bool = False
    slack: int = 0
    rank: int | None = None
    alias_of: str | None = None

    @property
    def available(self) -> bool:
        return self.extra is None or importlib.util.find_spec(self.extra[1]) is not None

    @property
    def custom(self) -> bool:
        """Whether it is a user's function."""
        return isinstance(self.function, CustomDetector)

    @property
    def wide(self) -> bool:
        """Whether it is meant for many columns."""
        return self.family == _WIDE

    @property
    def scales(self) -> bool:
        """Whether its time is about linear on every series."""
        return self.cost in ("linear", "sampling")

    @property
    def saved_as(self) -> str:
        return self.name

    @functools.cached_property
    def run(self) -> Callable[..., Any]:
        if self.extra is not None and not self.available:
            raise MissingExtraError(
                f"{self.name} needs the {self.extra[1]} package. Install it with: "
                f'pip install "cptkit[{self.extra[0]}]" (in a checkout: pip install ".[{self.extra[0]}]")'
            )
        return load_function(self.function) if isinstance(self.function, str) else self.function

    @property
    def source(self) -> Callable[..., Any]:
        """The function whose signature and docstring describe it. That needs no extra to be installed."""
        return load_function(self.function) if isinstance(self.function, str) else self.function.function

    @functools.cached_property
    def keywords(self) -> frozenset[str] | None:
        """The keywords that the function takes, or None if it takes any."""
        function = self.source if self.custom else self.run
        if any(parameter.kind is parameter.VAR_KEYWORD for parameter in _parameters(function)):
            return None
        return frozenset(_defaults(function))

    @functools.cached_property
    def options(self) -> frozenset[str]:
        """The named options that a user may pass, besides the arguments that `detect` always takes."""
        return (self.keywords or frozenset()).union(self.inputs) - {"change_in", "seed"}

    def describe(self) -> dict[str, glossary.Option]:
        """Each option's default and meaning."""
        defaults = _defaults(self.source)
        defaults |= {name: None for name in self.inputs if name not in defaults}
        if self.custom:
            return glossary.describe(self.source, defaults, {})
        if not self.monitor:  # `detect` applies it to any method's answer
            defaults["min_change"] = None
        kinds = glossary.Option(f'"{self.change_in[0]}"', f"What changes: {', '.join(self.change_in)}.")
        shared = glossary.SHARED_BY_MONITORS if self.monitor else glossary.SHARED
        if not self.monitor and self.online and self.name in MONITORS:  # it replays that monitor
            shared = shared | glossary.documented(MONITORS[self.name].source)
        return glossary.describe(self.source, defaults, {"change_in": kinds, **shared})


def _parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    """Those after the data."""
    try:
        return list(inspect.signature(function).parameters.values())[1:]
    except ValueError:  # some compiled functions publish no signature
        return []


def _defaults(function: Callable[..., Any]) -> dict[str, Any]:
    return {
        each.name: None if each.default is each.empty else each.default
        for each in _parameters(function)
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    }


class MissingExtraError(ImportError, ValueError):
    """A method's optional package is not installed."""


def load_function(path: str) -> Callable[..., Any]:
    module, name = path.split(":")
    return getattr(importlib.import_module(f"cptkit.{module}"), name)


def _row(name: str, family: str, change_in: str, complexity: str, reference: str, **traits: Any) -> Method:
    traits.setdefault("allows", ())
    function = traits.pop("function", f"detectors.{_FOLDERS.get(family, family)}.{name}:{name}")
    return Method(name, family, function, tuple(change_in.split()), complexity, reference, **traits)


def _monitor(name: str, change_in: str, complexity: str, reference: str, **traits: Any) -> Method:
    usual = {"function": f"detectors.sequential.{name}_monitor:{name}", "inputs": ("mean", "sigma")}
    return _row(
        name, "sequential", change_in, complexity, reference, online=True, monitor=True, **usual | traits
    )


_MEMORY, _TAILS = ("memory",), ("tails",)
_WEIGHED = ("weights", "exposure")
_COSTS = "mean var meanvar trend"
_TREND, _WIDE = "trend, regression, dependence", "high-dimensional"
_FOLDERS = {_TREND: "trend", _WIDE: "highdim", "Bayesian": "bayesian"}

# fmt: off
_PELT = _row("pelt", "penalised", _COSTS, "O(n log n)", "Killick, Fearnhead and Eckley (2012)",
             multivariate=True, column_gaps=True, bulk="detectors.penalised.pelt:pelt_rows", exact=True,
             rank=2, inputs=_WEIGHED)

_BUILT_IN = (
    _row("auto", "default", "mean trend slope var meanvar shape", "O(n log n)", "the cptkit manual",
         allows=ANY_NOISE, inputs=("covariates", *_WEIGHED),
         multivariate=True, column_gaps=True, fitted=True, rank=1, function="detectors.auto:auto"),

    _PELT,
    dataclasses.replace(_PELT, name="fpop", alias_of="pelt", rank=None,
                        reference="Maidstone, Hocking, Rigaill and Fearnhead (2017)"),
    _row("binseg", "penalised", _COSTS, "O(n log k) to O(n k)",
         "Scott and Knott (1974)", multivariate=True, column_gaps=True, rank=6, inputs=_WEIGHED),
    _row("segneigh", "penalised", _COSTS, "O(k n log n) to O(k n^2)",
         "Auger and Lawrence (1989)", multivariate=True, column_gaps=True, cost="variable", exact=True,
         inputs=_WEIGHED),
    _row("amoc", "penalised", _COSTS, "O(n)",
         "Hinkley (1970)", multivariate=True, column_gaps=True, single=True, inputs=_WEIGHED),
    _row("robust", "penalised", "mean", "O(n log n)", "Fearnhead and Rigaill (2019)", fitted=True,
         allows=_TAILS),
    _row("capa", "penalised", "mean meanvar", "O(n p log n); O(n^2 p) for many columns",
         "Fisch, Eckley and Fearnhead (2022)", multivariate=True, column_gaps=True, fitted=True,
         allows=_TAILS),

    _row("wbs", "multiscale", "mean", "O(n intervals)", "Fryzlewicz (2014); Kovács et al. (2023)", rank=3),
    _row("wbs2", "multiscale", "mean", "O(n log n intervals)", "Fryzlewicz (2020)"),
    _row("not", "multiscale", "mean slope trend meanvar", "O(n log n)",
         "Baranowski, Chen and Fryzlewicz (2019)", rank=5,
         function="detectors.multiscale.narrowest:narrowest_over_threshold"),
    _row("mosum", "multiscale", "mean", "O(n) a bandwidth",
         "Eichinger and Kirch (2018); Cho and Kirch (2022)", rank=4),
    _row("idetect", "multiscale", "mean slope", "O(n) to O(n^2)",
         "Anastasiou and Fryzlewicz (2022)", cost="variable"),
    _row("tguh", "multiscale", "mean", "O(n log n)", "Fryzlewicz (2018)"),
    _row("smuce", "multiscale", "mean", "O(n log n)", "Frick, Munk and Sieling (2014)", ci=True, fitted=True),
    _row("hsmuce", "multiscale", "mean", "O(n log n)", "Pein, Sieling and Munk (2017)", ci=True, fitted=True),

    _row("cpop", _TREND, "slope", "O(n^2)",
         "Fearnhead, Maidstone and Letchford (2019)", cost="quadratic", fitted=True, slack=3),
    _row("strucchange", _TREND, "mean trend regression", "O(k n^2)",
         "Bai and Perron (2003)", cost="quadratic", ci=True, fitted=True, inputs=("covariates",)),
    _row("segmented", _TREND, "slope", "O(k n)", "Muggeo (2003)", ci=True, fitted=True, slack=3,
         any_index=True),
    _row("envcpt", _TREND, "meanvar mean trend", "O(n log n)", "Beaulieu and Killick (2018)", fitted=True,
         allows=_MEMORY),
    _row("decafs", _TREND, "mean", "O(n log n)", "Romano, Rigaill, Runge and Fearnhead (2022)", fitted=True,
         allows=_MEMORY),
    _row("fastcpd", _TREND, "mean var meanvar regression arma garch", "O(n) to O(n^2)",
         "Li and Zhang (2024)", multivariate=True, cost="quadratic", inputs=("covariates",),
         extra=("fastcpd", "fastcpd")),

    _row("np", "nonparametric", "distribution", "O(n log^2 n)",
         "Haynes, Fearnhead and Eckley (2017)", allows=_TAILS,
         function="detectors.nonparametric.empirical:empirical", exact=True),
    _row("ecp", "nonparametric", "distribution", "O(k n^2)",
         "Matteson and James (2014)", allows=_TAILS, multivariate=True, cost="quadratic"),
    _row("kernel", "nonparametric", "distribution", "O(n^2)",
         "Arlot, Celisse and Harchaoui (2019)", allows=_TAILS, multivariate=True, cost="quadratic"),
    _row("kcp", "nonparametric", "mean var autocorrelation correlation", "O(k n^2)",
         "Cabrieto et al. (2018)", allows=_TAILS, multivariate=True, cost="quadratic", slack=13),
    _row("npmojo", "nonparametric", "distribution", "O(n bandwidth)",
         "McGonigle and Cho (2025)", allows=ANY_NOISE, multivariate=True, cost="sampling", slack=3),
    _row("sn", "nonparametric", "mean var autocorrelation correlation", "O(n^2)",
         "Zhao, Jiang and Shao (2022)", allows=ANY_NOISE, multivariate=True, cost="quadratic", slack=3),
    _row("shape", "nonparametric", "shape", "O(n)", "the cptkit manual", allows=ANY_NOISE, multivariate=True),

    _row("inspect", _WIDE, "mean", "O(k n p)",
         "Wang and Samworth (2018)", multivariate=True, column_gaps=True),
    _row("esac", _WIDE, "mean", "O(n p log n)",
         "Moen, Glad and Tveten (2024)", multivariate=True, column_gaps=True),
    _row("geomcp", _WIDE, "meanvar", "O(n p + n log n)",
         "Grundy, Killick and Mihaylov (2020)", multivariate=True, slack=1),
    _row("ocd", _WIDE, "mean", "O(n p^2 log p)",
         "Chen, Wang and Samworth (2022)", multivariate=True, online=True,
         function="detectors.sequential.ocd:ocd"),

    _row("pettitt", "homogeneity", "mean", "O(n log n)", "Pettitt (1979)", allows=_TAILS, single=True,
         tests=True),
    _row("buishand", "homogeneity", "mean", "O(n)", "Buishand (1982)", single=True, tests=True),
    _row("snht", "homogeneity", "mean", "O(n)", "Alexandersson (1986)", single=True, tests=True),

    _row("bcp", "Bayesian", "mean", "O(n sweeps)",
         "Barry and Hartigan (1993)", multivariate=True, cost="sampling", fitted=True),
    _row("bocpd", "Bayesian", "meanvar", "O(n)", "Adams and MacKay (2007)", online=True,
         function="detectors.sequential.bocpd:bocpd"),
    _row("beast", "Bayesian", "trend", "O(n samples)",
         "Zhao et al. (2019)", cost="sampling", fitted=True, slack=1, extra=("beast", "Rbeast")),

    _row("cpm", "sequential", "mean var meanvar distribution", "O(n window)",
         "Hawkins, Qiu and Kang (2003); Ross (2015)", online=True),
    _row("focus", "sequential", "mean", "O(n log n)",
         "Romano, Eckley, Fearnhead and Rigaill (2023)", online=True),

    _monitor("auto", "meanvar", "O(1) a point", "Page (1954); Masreliez and Martin (1977)", allows=ANY_NOISE,
             function="detectors.sequential.auto:auto"),
    _monitor("focus", "mean", "O(log n) a point", "Romano, Eckley, Fearnhead and Rigaill (2023)"),
    _monitor("cusum", "mean", "O(1) a point", "Page (1954)", function="detectors.sequential.charts:cusum"),
    _monitor("ewma", "mean", "O(1) a point", "Roberts (1959)", function="detectors.sequential.charts:ewma"),
    _monitor("edetector", "mean", "O(shifts) a point",
             "Shin, Ramdas and Rinaldo (2024)", function="detectors.sequential.charts:edetector"),
    _monitor("cpm", "mean var meanvar distribution", "O(log n) to O(window^2) a point",
             "Hawkins, Qiu and Kang (2003); Ross (2015)", inputs=()),
    _monitor("bocpd", "meanvar", "O(1) a point", "Adams and MacKay (2007)"),
    _monitor("ocd", "mean", "O(p^2 log p) a point", "Chen, Wang and Samworth (2022)", multivariate=True),
)
# fmt: on

# A monitor may share its name with the detector that replays it, so each sort has its own index.
TABLE: dict[str, Method] = {row.name: row for row in _BUILT_IN if not row.monitor}
MONITORS: dict[str, Method] = {row.name: row for row in _BUILT_IN if row.monitor}

# A consensus is refitted and loaded like any other fit, but it is a study, so `methods()` leaves it out.
CONSENSUS = _row(
    "consensus",
    "study",
    "mean",
    "",
    "",
    function="studies.comparing.consensus:vote",
    multivariate=True,
    column_gaps=True,
    cost="sampling",
    inputs=("covariates", *_WEIGHED),
)
_RESERVED = {*TABLE, CONSENSUS.name}


def find_method(method: str | Method | Callable[..., Any]) -> Method:
    """The row for a name, or a row made for a user's function."""
    if isinstance(method, str):
        if method == CONSENSUS.name:
            return CONSENSUS
        return TABLE.get(method) or TABLE[checks.choice("method", method, TABLE)]
    if isinstance(method, Method):
        return method
    if callable(method):
        name = getattr(method, "__name__", type(method).__name__)
        return Method(name, "custom", CustomDetector(method), ("mean",), "", "", multivariate=True)
    raise TypeError(f"method must be a name or a function, not {method!r}.")


def find_monitor(name: str) -> Method:
    return MONITORS[checks.choice("monitor", name, MONITORS)]


def find_described(name: str, monitors: bool = False) -> Method:
    """The row that `methods(name)` describes. A name that only a monitor has needs no `monitors`."""
    if monitors or (name not in TABLE and str(name).lower() in MONITORS.keys() - TABLE.keys()):
        return find_monitor(name)
    return find_method(name)


def register(
    name: str,
    fn: Callable[..., Any],
    *,
    change_in: str | tuple[str, ...] = "mean",
    multivariate: bool = False,
    complexity: str = "",
    reference: str = "",
) -> None:
    """Add your own detector, which then works wherever a method's name does.

    Parameters
    ----------
    name : str
        Not a built-in method's name. Registering a name again replaces its function.
    fn : callable
        Takes a float array without gaps, (n,) or (n, columns), and returns changepoints in 1..n-1.
        Its keyword parameters become options. It is given `seed` and `change_in` if it names them.
    change_in : str or tuple of str
        The kinds of change that it finds, its default first.
    multivariate : bool
        Whether it takes several columns.
    complexity, reference : str
        Shown by `methods()`.

    Examples
    --------
    >>> import cptkit as cpt, numpy as np
    >>> cpt.register("biggest_jump", lambda x: [np.abs(np.diff(x)).argmax() + 1])
    >>> cpt.detect([0, 0, 0, 4, 4], "biggest_jump").changepoints
    array([3])
    """
    if not isinstance(name, str) or not name:
        raise TypeError(f"name must be a non-empty string, not {name!r}.")
    if name.lower() in _RESERVED:
        raise ValueError(f"{name!r} is a built-in method. Choose another name.")
    if not callable(fn):
        raise TypeError(f"fn must be a function, not {fn!r}.")
    kinds = (change_in,) if isinstance(change_in, str) else tuple(change_in)
    if not kinds:
        raise ValueError("change_in must name at least one kind of change.")
    inputs = ("covariates",) if "regression" in kinds else ()
    TABLE[name] = Method(
        name, "custom", CustomDetector(fn), kinds, complexity, reference, multivariate, inputs=inputs
    )


_COLUMNS = (
    "change_in multivariate ci fitted online available complexity reference family cost alias_of column_gaps"
)


def methods(name: str | None = None, *, monitors: bool = False) -> pd.DataFrame:
    """List the methods with what they can do, or one method's options.

    Parameters
    ----------
    name : str, optional
        The method whose options to list.
    monitors : bool
        Whether this is about the methods of `monitor`, and not those of `detect`.

    Returns
    -------
    DataFrame
        One row a method: method, change_in, multivariate, ci, fitted, online, available, complexity,
        reference, family, cost, alias_of and column_gaps. With `name`, one row an option: option, default
        and meaning.

    Examples
    --------
    >>> import cptkit as cpt
    >>> cpt.methods().set_index("method").loc["pelt", "change_in"]
    ('mean', 'var', 'meanvar', 'trend')
    >>> cpt.methods("bcp").set_index("option").loc["mcmc"].tolist()
    ['500', 'Sweeps that are kept.']
    """
    monitors = checks.flag("monitors", monitors)
    if name is not None:
        described = find_described(name, monitors).describe()
        rows = [(option, *text) for option, text in described.items()]
        return pd.DataFrame(rows, columns=["option", "default", "meaning"])
    return pd.DataFrame(
        {"method": row.name, **{column: getattr(row, column) for column in _COLUMNS.split()}}
        for row in (MONITORS if monitors else TABLE).values()
    )
