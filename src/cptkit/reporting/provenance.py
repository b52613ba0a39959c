"""Where the answer came from: its settings, the call that repeats it, and the papers behind it."""

import keyword
from collections.abc import Sequence
from typing import Any

import numpy as np

from cptkit import __version__
from cptkit.core.checks import is_cost_object
from cptkit.core.display import readable
from cptkit.registry import CONSENSUS, TABLE
from cptkit.reporting.section import Section
from cptkit.reporting.study import Study
from cptkit.result.segmentation import Segmentation


def settings_section(fit: Segmentation, notes: Sequence[str]) -> Section:
    settings = {"method": fit.method, **fit.settings, "seed": fit.request.seed}
    return Section(
        lead=str(fit.finding.details.get("explanation") or ""),
        facts={name: readable(value) for name, value in settings.items() if value is not None},
        items=list(notes),
    )


def call_section(fit: Segmentation, command: str | None) -> Section:
    request = fit.request
    named = {"change_in": request.change_in, "seed": request.seed or None, **request.options}
    arguments = ["data", f"method={request.method!r}"]
    arguments += [_argument(name, value) for name, value in named.items() if value is not None]
    arguments += [f"{name}={name}" for name in fit.series.sample.inputs]
    python = (
        f"import cptkit as cpt\n\nfit = cpt.detect({', '.join(arguments)})\ncpt.report(fit, 'report.html')"
    )
    if request.method == CONSENSUS.name:
        python = python.replace("cpt.detect(data, method='consensus'", "cpt.consensus(data", 1)
    return Section(
        code=[command, python] if command else [python],
        remarks=["Here data is the series, such as cpt.read(path) gives."],
    )


def references_section(study: Study) -> Section:
    rows = [TABLE[name] for name in dict.fromkeys((study.fit.method, *study.compared)) if name in TABLE]
    cited = [f"{row.name}: {row.reference}." for row in rows if row.reference]
    return Section(
        items=[*cited, f"The software: cptkit {__version__}."],
        remarks=["Each method's page in the cptkit manual has the full reference."],
    )


def _argument(name: str, value: Any) -> str:
    text = repr(value.tolist() if isinstance(value, np.ndarray | np.generic) else value)
    text = getattr(value, "__name__", text) if callable(value) else text
    text = f"{type(value).__name__}()" if is_cost_object(value) else text
    return f"**{{{name!r}: {text}}}" if keyword.iskeyword(name) else f"{name}={text}"
