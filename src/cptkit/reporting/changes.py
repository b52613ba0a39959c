"""The answer: a summary, the picture, and the tables of changes and segments."""

import numpy as np

from cptkit.core.display import counted
from cptkit.models.kinds import kind_of
from cptkit.reporting.section import MAX_ROWS, NotApplicableError, Section, picture
from cptkit.reporting.trust import Study
from cptkit.reporting.wording import Wording, number
from cptkit.result.segmentation import Segmentation

_SEGMENT_FIGURES = 6  # as many as fit across the page


def default_title(fit: Segmentation) -> str:
    names = fit.series.sample.columns
    if names is None:
        return "Changes in the series"
    return f"Changes in {', '.join(names) if len(names) <= 3 else counted(len(names), 'column')}"


def summary(fit: Segmentation) -> list[str]:
    """The finding in a sentence or two, and what it was found in."""
    words, changepoints, kind = Wording(fit), fit.changepoints, kind_of(fit.change_in).words
    if len(changepoints) == 0:
        finding = f"No change in {kind} was found. A small change, or one near either end, could be missed."
    else:
        largest = int(words.strengths.max(axis=1).argmax())
        after = words.when(fit.series.sample.original(fit.finding.changepoints - 1)[largest])
        count = f"{len(changepoints):,} changes in {kind}. The clearest came"
        finding = f"{f'One change in {kind},' if len(changepoints) == 1 else count} after {after}. "
        finding += words.what(largest)
    return [
        finding,
        " ".join((f"{fit.extent}, {words.span(0, fit.n - 1)}. Method: {fit.method}.", *fit.series.notes)),
    ]


def series_section(study: Study) -> Section:
    from cptkit.plots.series import bands

    fit, intervals = study.fit, study.intervals
    key = "The data is grey and the fitted signal blue."
    if study.seasonal:
        key = "The data is grey. The fitted signal is blue, and pale blue with its season."
    plot = fit.plot(kind="series")
    if len(fit.changepoints):
        key += " An orange line marks the first observation after each change."
    if len(fit.episode_spans):
        key += " Episodes are shaded green."
    if intervals is not None and len(intervals):
        shown = intervals.iloc[study.shown]
        plot += bands(fit.series.index, shown["ci_lower"].to_numpy(), shown["ci_upper"].to_numpy())
        key += " The band around it is its 95% interval."
    panels = plot.data["panel"].nunique()
    description = f"The series, with {counted(len(fit.changepoints), 'change')}"
    return Section(picture=picture(plot, description, max(3.2, 0.8 + 1.3 * panels)), remarks=[key])


def changes_section(study: Study) -> Section:
    fit, words, intervals = study.fit, study.words, study.intervals
    changepoints = fit.changepoints
    if len(changepoints) == 0:
        raise NotApplicableError("There is no change to list.")
    before = fit.series.sample.original(fit.finding.changepoints - 1)
    section = Section(notices=study.interval_notices)
    for change in study.shown:
        row = {
            "Last before": words.when(before[change]),
            "First after": words.when(changepoints[change]),
            "What changed": words.what(change),
        }
        if intervals is not None:
            row["95% interval"] = words.span(
                *(intervals[end].iloc[change] for end in ("ci_lower", "ci_upper"))
            )
        section.rows.append(row | {"cp": str(changepoints[change])})
    section.remarks.append(
        "The interval is for the first observation after the change, and supposes that the change is real. "
        "cp is the number of observations before it."
    )
    if len(study.shown) < len(changepoints):
        section.notices.append(
            f"These are the {len(study.shown)} clearest of {len(changepoints):,} changes. "
            "cptkit detect --format csv, or fit.tidy(), lists them all."
        )
    return section


def segments_section(fit: Segmentation) -> Section:
    words, segments = Wording(fit), fit.segments
    headings = {"mean": "Average", "sd": "Spread", "slope": f"Slope per {words.slope_unit[0]}"}
    most = _SEGMENT_FIGURES // len(words.parameters)
    columns = np.sort(np.argsort(-words.strengths.sum(axis=0), kind="stable")[:most])
    section = Section(remarks=["Spread is the standard deviation about the fitted signal."])
    for segment, (start, end, n) in enumerate(segments[["start", "end", "n"]].to_numpy()[:MAX_ROWS]):
        row = {"Span": words.span(start, end - 1), "Observations": f"{n:,}"}
        for column in columns:
            suffix = f": {words.names[column]}" if len(words.names) > 1 else ""
            for name, values in words.parameters.items():
                neighbour = values[segment - 1 if segment else min(1, len(values) - 1), column]
                row[headings[name] + suffix] = number(
                    values[segment, column], neighbour if name == "mean" else None
                )
        section.rows.append(row)
    if len(segments) > MAX_ROWS:
        section.notices.append(f"These are the first {MAX_ROWS} of {len(segments):,} segments.")
    if len(columns) < len(words.names):
        section.notices.append(
            f"These are the {len(columns)} of {len(words.names):,} columns that move most."
        )
    return section
