"""The answer: a summary, the picture, and the tables of changes and segments."""

import math

import numpy as np
import pandas as pd

from cptkit.core.display import counted
from cptkit.models.kinds import kind_of
from cptkit.reporting.section import MAX_ROWS, NotApplicableError, Section, picture
from cptkit.reporting.study import Study
from cptkit.reporting.wording import Wording, number
from cptkit.result.drawing import draw_fit
from cptkit.result.segmentation import Segmentation
from cptkit.studies.questions.wording import span_text

_SEGMENT_FIGURES = 6  # as many as fit across the page


def default_title(fit: Segmentation) -> str:
    names = fit.series.sample.columns
    if names is None:
        return "Changes in the series"
    return f"Changes in {', '.join(names) if len(names) <= 3 else counted(len(names), 'column')}"


def summary(study: Study) -> list[str]:
    """The finding in a few sentences, and what it was found in."""
    fit, words, count = study.fit, study.words, int(study.stands.sum())
    doubtful = len(study.stands) - count
    if count:
        largest = study.clearest
        last = words.when(fit.series.sample.original(fit.finding.changepoints - 1)[largest])
        finding = f"{'One change,' if count == 1 else f'{count:,} changes. The clearest came'} after {last}."
        what = _what(study, largest)
        size, interval = span_text(study.rows[largest])
        finding += f" {what.removesuffix('.')}: {size} (95% interval {interval})." if interval else f" {what}"
        finding += "".join(f" It coincides with {name}." for name in study.events_at(largest)[:1])
        ends = (fit.changepoints[back] for back, out in study.returns.items() if out == largest)
        finding += "".join(f" It lasted until {words.when(each)}." for each in ends)
    elif doubtful:
        finding = "No change stands out from the noise."
    else:
        finding = f"No change in {kind_of(fit.change_in).words} was found."
    finding += " A small change, or one near either end, could be missed." * (not count)
    found = f"It also found {counted(doubtful, 'change')} that could be noise." if doubtful else ""
    data = f"{fit.extent}, {words.span(0, fit.n - 1)}. Method: {fit.method}."
    return [finding, " ".join(filter(None, (data, found, *fit.series.notes)))]


def _what(study: Study, change: int) -> str:
    """A step that stands is told in the figures of its effect, which leave doubtful neighbours out."""
    row, before = study.rows[change], study.effect.before[change]
    kind, after = kind_of(row["kind"]), before + row["size"]
    stepped = "level" in kind.parameters and row["size_lower"] * row["size_upper"] > 0
    if study.stands[change] and stepped and math.isfinite(after):
        return study.words.step(before, after, kind.parameters[1:])
    return study.words.what(change)


def _has_forecast(study: Study) -> np.ndarray:
    """The listed changes that stand, and are in the level or the slope of one column.

    Nobody expected an excursion to go on for good, so its end has none.
    """
    sizes, standing = study.effect.sizes, study.shown[study.stands[study.shown]].tolist()
    return np.array(
        [i for i in standing if sizes.terms[i] and not sizes.in_spread[i] and i not in study.returns], int
    )


def series_section(study: Study) -> Section:
    from cptkit.plots import theme
    from cptkit.plots.effects import expected_layers
    from cptkit.plots.series import bands, change_lines

    fit, index, stands = study.fit, study.fit.series.index, study.stands
    key = "The data is grey and the fitted signal blue."
    if study.seasonal:
        key = "The data is grey. The fitted signal is blue, and pale blue with its season."
    plot = draw_fit(fit, "series", False, True, study.events, stands)
    if stands.any():
        plot += bands(index, *study.intervals[study.shown[stands[study.shown]]].T)
        key += " An orange line marks each change that stands, within its 95% interval."
    if not stands.all():
        plot += change_lines(index, fit.changepoints[~stands], color=theme.MUTED)
        key += " A grey one could be noise."
    if len(continued := _has_forecast(study)):
        sizes, parts = study.effect.sizes, []
        for change in continued:
            positions = fit.series.sample.original(np.arange(*sizes.windows[change, 1:]))
            parts.append(
                pd.DataFrame(
                    {"cp": change, "position": positions, "expected": sizes.forecast(change).expected}
                )
            )
        plot += expected_layers(plot, index, pd.concat(parts), plot.data["panel"].iloc[0])
        key += " The green line is what was expected without the change."
    key += " Episodes are shaded green." * (len(fit.episode_spans) > 0)
    key += " Dotted lines are events." * bool(study.events)
    panels = plot.data["panel"].nunique()
    description = f"The series, with {counted(int(stands.sum()), 'change')}"
    return Section(picture=picture(plot, description, max(3.2, 0.8 + 1.3 * panels)), remarks=[key])


def changes_section(study: Study) -> Section:
    words, changepoints, forecasts = study.words, study.fit.changepoints, _has_forecast(study)
    if len(changepoints) == 0:
        raise NotApplicableError("There is no change to list.")
    section, sized = Section(), study.effect.sizes.regression is not None
    for change in study.shown:
        row = {"When": words.when_within(changepoints[change], *study.intervals[change])}
        row["What changed"] = _what(study, change) + _context(study, change)
        if sized:
            size, interval = span_text(study.rows[change])
            row["How much"] = f"{size}\n{interval}".strip() if study.stands[change] else f"\n{interval}"
        if len(forecasts):
            row["Expected otherwise"] = _otherwise(study, change) if change in forecasts else ""
        section.rows.append(row | {"Verdict": study.verdict(change)})
    section.remarks.append(
        "When is the first observation after the change. Under it, and under the size, is a 95% "
        "interval. Sizes and "
        "p-values allow for the season, the noise, and each change's having been picked out by a search. "
        "A change stands if p is under 0.05."
    )
    if len(study.shown) < len(changepoints):
        section.notices.append(
            f"These are the {len(study.shown)} clearest of {len(changepoints):,} changes. "
            "cptkit effect --format csv, or cpt.effect(fit).tidy(), lists them all."
        )
    return section


def _context(study: Study, change: int) -> str:
    """A second line for a change that stands, if its figures depend on a neighbour."""
    changepoints, (start, _, end) = study.fit.finding.changepoints, study.effect.sizes.windows[change]
    if not study.stands[change] or study.effect.sizes.regression is None:
        return ""
    if change in study.returns:
        began = study.words.when(study.fit.changepoints[study.returns[change]])
        return f"\nThis ends the excursion from {began}"
    inside = changepoints.searchsorted(end) - changepoints.searchsorted(start, "right") - 1
    return f"\nMeasured across {counted(int(inside), 'weaker change')}" if inside else ""


def _otherwise(study: Study, change: int) -> str:
    after = study.effect.continued(change)
    expected, seen, gap = after["expected"].mean(), after["value"].mean(), after["cumulative"][-1]
    return (
        f"{number(expected, seen)} on average, not {number(seen, expected)}\n"
        f"{number(abs(gap))} {'gained' if gap > 0 else 'lost'} in all by "
        f"{study.words.when(after['position'][-1])}"
    )


def events_section(study: Study) -> Section:
    words, section = (
        study.words,
        Section(
            remarks=[
                "An event matches a change that stands if the change's interval holds it. That "
                "shows no cause. "
                "cptkit effect --at measures what happened at an event's own date."
            ]
        ),
    )
    for name, position, cp in study.matches.itertuples(index=False):
        match = "No change" if pd.isna(cp) else f"The change at {words.when(cp)}"
        section.rows.append({"Event": name, "When": words.when(position), "Matches": match})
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
