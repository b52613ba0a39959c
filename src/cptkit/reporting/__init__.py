"""A fit, or a screen of many series, as one HTML page, which opens offline and runs no script."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import jinja2

from cptkit import __version__
from cptkit.api import label_methods
from cptkit.core import checks
from cptkit.core.display import inert
from cptkit.core.files import replacing
from cptkit.reporting import agreement, changes, many, provenance, residuals
from cptkit.reporting.section import NotApplicableError, Section
from cptkit.reporting.study import Study
from cptkit.result.segmentation import Segmentation
from cptkit.studies.comparing.batch import Batch
from cptkit.studies.failures import describe
from cptkit.studies.questions.screen import Screen, screen


def report(
    fit: Segmentation | Screen | Batch,
    path: str | os.PathLike[str],
    *,
    title: str | None = None,
    events: Mapping[str, Any] | None = None,
    methods: Any = None,
    n_boot: int | None = None,
    notes: Sequence[str] = (),
    command: str | None = None,
) -> Path:
    """Write a page that says what changed, when, by how much, how surely, and what was expected otherwise.

    A section that does not apply, would take long or fails says so, and the rest are still written.

    Parameters
    ----------
    fit : Segmentation, Screen or Batch
        For many series the page leads with their ranked table. A batch is screened with its own method.
    path : path
        Written whole or not at all.
    title : str, optional
        By default, the series' name.
    events : mapping, optional
        From a name to a date, or another label. Each is drawn, and matched with a change whose interval holds
        it.
    methods : list or mapping, optional
        The methods to compare with. By default, up to three whose assumptions the series meets.
    n_boot : int, optional
        Adds a stability check, with this many replicates.
    notes : list of str
        Remarks on the data, such as the `.attrs["notes"]` of `read`.
    command : str, optional
        A command line that made the fit, shown beside the Python call.

    Returns
    -------
    pathlib.Path
        The page, which is one HTML file that loads nothing else.

    Examples
    --------
    >>> import cptkit as cpt, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     cpt.report(cpt.detect(cpt.load_example("nile")), f"{folder}/nile.html").name
    'nile.html'
    """
    if not isinstance(fit, Segmentation | Screen | Batch):
        raise TypeError(
            f"report takes the result of detect(), screen() or batch(), not {type(fit).__name__}."
        )
    others = None if methods is None else label_methods(methods)
    n_boot = None if n_boot is None else checks.integer("n_boot", n_boot)
    notes = [notes] if isinstance(notes, str) else notes
    with replacing(path) as scratch:
        if isinstance(fit, Segmentation):
            usual, summary, builders = _one_series(Study(fit, events), others, n_boot, notes, command)
        elif others or n_boot:
            raise ValueError("methods and n_boot take one series, and this report is of many.")
        else:
            usual, summary, builders = _many_series(
                screen(fit) if isinstance(fit, Batch) else fit, events, notes, command
            )
        page = _TEMPLATES.get_template("page.html").render(
            title=usual if title is None else title,
            summary=summary,
            sections={heading: _attempt(build) for heading, build in builders.items() if build},
            version=__version__,
        )
        scratch.write_text(inert(page), encoding="utf-8", errors="backslashreplace")
    return Path(path)


_Page = tuple[str, list[str], dict[str, Callable[[], Section] | None]]
"""A title, a summary, and what builds each section, if it is wanted."""


def _one_series(
    study: Study,
    others: Mapping[str, Any] | None,
    n_boot: int | None,
    notes: Sequence[str],
    command: str | None,
) -> _Page:
    fit = study.fit
    return (
        changes.default_title(fit),
        changes.summary(study),
        {
            "The series": partial(changes.series_section, study),
            "Changes": partial(changes.changes_section, study),
            "Events": partial(changes.events_section, study) if study.events else None,
            "Segments": partial(changes.segments_section, fit),
            "Agreement with other methods": partial(agreement.agreement_section, study, others),
            "Stability": None if n_boot is None else partial(agreement.stability_section, study, n_boot),
            "Residual checks": partial(residuals.residual_section, fit),
            "Settings": partial(provenance.settings_section, fit, notes),
            "Reproduce this": partial(provenance.call_section, fit, command),
            "References": partial(provenance.references_section, study),
        },
    )


def _many_series(
    result: Screen, events: Mapping[str, Any] | None, notes: Sequence[str], command: str | None
) -> _Page:
    ranked = many.ranked_section(result, events)  # here, so that a mistyped event is an error
    return (
        f"Changes in {len(result.panel.names):,} series",
        many.summary(result),
        {
            "Flagged changes": lambda: ranked,
            "The series": partial(many.series_section, result, events) if len(result.flagged) else None,
            "Failures": partial(many.failures_section, result) if result.failures else None,
            "Settings": partial(many.settings_section, result, notes, command),
        },
    )


def _attempt(build: Callable[[], Section]) -> Section:
    try:
        return build()
    except NotApplicableError as reason:
        return Section(notices=[str(reason)])
    except Exception as error:  # a user's detector may raise anything
        return Section(notices=[f"This section failed: {describe(error)}"])


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("cptkit.reporting"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
