"""The sections for many series: a ranked table of those that changed, and their pictures."""

from collections.abc import Mapping, Sequence
from typing import Any

from cptkit.core.display import counted, readable
from cptkit.reporting.section import MAX_ROWS, Section, picture
from cptkit.reporting.wording import Wording, number
from cptkit.result.intervals import interval_table
from cptkit.studies.questions.screen import Screen

_PANELS = 12


def summary(screen: Screen) -> list[str]:
    finding, lengths = screen.headline, [len(values) for values in screen.panel.values]
    if len(screen.flagged):
        name, when, change, interval, _ = screen.ranked().iloc[0]
        finding += f" The largest is in {name}, at {when}: {change}" + (
            f" ({interval})." if interval else "."
        )
    span = f"{min(lengths):,} to " * (min(lengths) < max(lengths)) + counted(max(lengths), "observation")
    return [finding, f"{len(lengths):,} series, of {span} each."]


def ranked_section(screen: Screen, events: Mapping[str, Any] | None) -> Section:
    flagged = screen.flagged.head(MAX_ROWS)
    if flagged.empty:
        return Section(
            notices=["No change was flagged. A small one, or one in the last row, could be missed."]
        )
    members = flagged["member"].unique().tolist()
    fits = dict(zip(members, map(screen.fit_of, members), strict=True))
    matches = dict(zip(members, screen.match(events, list(fits.values())), strict=True))
    section = Section(
        remarks=[
            "Largest first. When is the first observation after the change. Intervals are 95%. The "
            "q-value is "
            "the share of false alerts to expect among those at least as sure."
        ]
    )
    for row, text in zip(flagged.to_dict("records"), screen.ranked().to_dict("records"), strict=False):
        fit, own = fits[row["member"]], matches[row["member"]]
        words, places = Wording(fit), interval_table(fit).set_index("cp").loc[row["cp"]]
        cells = {
            "Series": text["series"],
            "When": words.when_within(row["cp"], places["ci_lower"], places["ci_upper"]),
            "Change": f"{text['change']}\n{text['interval']}".strip(),
            "Expected otherwise": number(row["before"]) if row["kind"] != "slope" else "",
            "q-value": text["qvalue"],
        }
        if own is not None:
            cells["Event"] = ", ".join(own["name"][own["cp"].isin([row["cp"]])])
        section.rows.append(cells)
    if len(flagged) < len(screen.flagged):
        section.notices.append(
            f"These are the {len(flagged)} largest of {len(screen.flagged):,}. "
            "cptkit screen --format csv, or .tidy(), lists them all."
        )
    return section


def series_section(screen: Screen, events: Mapping[str, Any] | None) -> Section:
    import plotnine as p9

    count = min(screen.flagged["member"].nunique(), _PANELS)
    plot, stacked = screen.plot(_PANELS, events=events), p9.facet_wrap("series", ncol=1, scales="free_y")
    rows = count if count <= 5 else -(-count // 2)
    drawn = picture(
        plot, "The flagged series", 0.8 + 1.2 * rows, on_a_phone=(plot + stacked, 0.8 + 1.2 * count)
    )
    return Section(
        picture=drawn, remarks=["The data is grey, each segment's median blue, and each change orange."]
    )


def failures_section(screen: Screen) -> Section:
    rows = [{"Series": str(name), "Why": message} for name, message in screen.errors.items()]
    more = [f"These are the first {MAX_ROWS} of {len(rows):,}."] * (len(rows) > MAX_ROWS)
    return Section(
        lead="These could not be screened, so they may have changed too.", rows=rows[:MAX_ROWS], notices=more
    )


def settings_section(screen: Screen, notes: Sequence[str], command: str | None) -> Section:
    asked = screen.question
    settings = {
        "fdr": asked.fdr,
        "min_change": asked.min_change,
        "direction": asked.direction,
        "recent": asked.recent,
    }
    if asked.detector is not None:
        request = asked.detector.request
        settings |= {
            "method": request.method,
            "change_in": request.change_in,
            "seed": request.seed,
            **request.options,
        }
    facts = {name: readable(value) for name, value in settings.items() if value is not None}
    return Section(facts=facts, items=list(notes), code=[command] if command else [])
