"""From the stories to a result in the data's units."""

from collections.abc import Mapping
from itertools import compress
from typing import Any

import numpy as np

from cptkit.core.contract import Finding, Sample
from cptkit.detectors.auto.changes import Changes
from cptkit.detectors.auto.explanation import explain, name_of_model, summarise_noise
from cptkit.detectors.auto.limits import runs_of
from cptkit.detectors.auto.stories import Story
from cptkit.inference.attribution import moved_columns
from cptkit.models.arma import Arma
from cptkit.models.model import Model
from cptkit.models.noise import Noise
from cptkit.models.signal import segment_bounds, segment_means


def report(
    data: Sample,
    stories: Mapping[int, Story],
    changes: Changes,
    finders: Mapping[int, np.ndarray],
    holiday: np.ndarray | None,
    change_in: str | None,
    settings: dict[str, Any],
) -> Finding:
    """`stories` are by the number of their column. The other columns are constant.

    `finders` has the places of the changes that each column showed by itself.
    """
    n_columns = data.values.shape[1]
    signal, season, effects = data.values.copy(), np.zeros(data.values.shape), np.zeros(data.values.shape)
    outlying, passing = np.zeros(data.n, bool), np.zeros(data.n, bool)
    for column, story in stories.items():
        signal[:, column] = _over_all_rows(story, story.signal.values, data.n)
        season[:, column] = _over_all_rows(story, story.seasons.values, data.n)
        if data.covariates is not None:
            effects[:, column] = _over_all_rows(story, np.asarray(story.effects), data.n)
        outlying[story.track.rows[story.outliers]] = passing[story.track.rows[story.aside]] = True
    if holiday is not None:
        effects[holiday] = (data.values - signal - season)[holiday]
    fitted = signal + season + effects

    told = list(stories.values())
    change_in = change_in or _overall_kind(told, changes)
    periods = tuple(sorted({round(each.period, 2) for story in told for each in story.seasons.cycles}))
    noises = np.array(
        [summarise_noise(stories[column]) if column in stories else (0.0, 0.0) for column in range(n_columns)]
    )
    sigma, autocorrelation = (each.item() if n_columns == 1 else tuple(each.tolist()) for each in noises.T)
    episodes = _episodes(outlying, passing)
    details = {
        "model": name_of_model(told, change_in),
        "periods": periods,
        "outliers": data.original(np.flatnonzero(outlying)),
        "explanation": explain(told, changes, episodes, int(outlying.sum())),
    }
    per_observation = {"season": season} if periods else {}
    if data.covariates is not None:
        details["coefficients"] = np.squeeze(
            [
                stories[column].coefficients if column in stories else np.zeros(data.covariates.shape[1])
                for column in range(n_columns)
            ],
            0 if n_columns == 1 else (),
        )
    if data.covariates is not None or holiday is not None:
        per_observation["effects"] = effects
    per_change: dict[str, Any] = {
        "kind": changes.kinds,
        "size": _sizes(data, signal, season, (data.values - fitted) * ~outlying[:, None], changes),
    }
    if n_columns > 1:
        per_change["columns"] = _columns(
            data.with_values(data.values - season - effects), changes, change_in, finders
        )
    memory = tuple(
        stories[column].signal.noise if column in stories else Arma(variance=0.0)
        for column in range(n_columns)
    )
    sloped = any(each.signal.form != "levels" for each in told)
    return Finding(
        changes.places,
        {
            "sigma": sigma,
            **settings,
            "autocorrelation": autocorrelation,
            "period": periods[0] if periods else None,
        },
        details,
        change_in,
        fitted,
        per_change=per_change,
        per_observation={
            name: each[:, 0] if n_columns == 1 else each for name, each in per_observation.items()
        },
        episodes=episodes,
        model=Model.found(change_in, sloped, periods, Noise.of(memory)),
    )


def _over_all_rows(story: Story, values: np.ndarray, n: int) -> np.ndarray:
    """A story's values, carried forward over the rows that it lacks."""
    rows = story.track.rows
    return values if len(rows) == n else values[np.maximum(rows.searchsorted(np.arange(n), "right") - 1, 0)]


def _overall_kind(stories: list[Story], changes: Changes) -> str:
    """The narrowest `change_in` that covers the changes and the signal."""
    kinds, sloped = set(changes.kinds.tolist()), any(each.signal.form != "levels" for each in stories)
    if kinds and kinds <= {"shape", "season", "autocorrelation"}:
        return kinds.pop() if len(kinds) == 1 else "shape"
    if kinds in ({"slope"}, {"var"}):
        return kinds.pop()
    return "trend" if sloped else "meanvar" if kinds & {"var", "meanvar"} else "mean"


def _columns(
    data: Sample, changes: Changes, change_in: str, finders: Mapping[int, np.ndarray]
) -> list[tuple[str, ...]]:
    """For each change, the columns that showed it by themselves, and those that a test at its place names."""
    tested, bounds = moved_columns(data, changes.places, change_in, changes.kinds.tolist()), changes.places
    named = np.array([[name in each for name in data.names] for each in tested], bool).reshape(
        -1, len(data.names)
    )
    reach = np.diff(segment_bounds(bounds, data.n)) / 4
    for column, own in finders.items():
        named[:, column] |= own.searchsorted(bounds + reach[1:], "right") > own.searchsorted(
            bounds - reach[:-1]
        )
    return [tuple(compress(data.names, row)) for row in named]


def _episodes(outlying: np.ndarray, passing: np.ndarray) -> np.ndarray | None:
    """The excursions. Where they are a habit, a lone spike is one more of them."""
    runs = runs_of(passing)
    return runs_of(outlying) if len(runs) > 2 else runs if len(runs) else None


def _sizes(
    data: Sample, signal: np.ndarray, season: np.ndarray, residuals: np.ndarray, changes: Changes
) -> np.ndarray:
    """After minus before: the jump, or else the slope, the deviation or the autocorrelation, as the kind says."""
    places, kinds = changes.places, changes.kinds[:, None]
    if not len(places):
        return np.empty(0)
    rows = np.clip(places + np.arange(-2, 2)[:, None], 0, data.n - 1)
    heights, spans = signal[rows], np.diff(data.times[rows], axis=0)[..., None]
    slopes = np.diff(heights, axis=0) / np.where(spans > 0, spans, 1)
    # Steps can be one point apart, and lines cannot, so only a line has a slope to carry across its jump.
    carried = np.where((np.diff(places, prepend=0) == 1)[:, None], 0, slopes[0] * spans[1])
    sizes = np.where(kinds == "slope", slopes[2] - slopes[0], heights[2] - heights[1] - carried)
    if not np.isin(kinds, ("mean", "meanvar", "slope", "trend")).all():
        bounds, pattern = segment_bounds(places, data.n), residuals + season
        variances = segment_means(residuals**2, bounds)
        memories = segment_means(residuals * np.roll(residuals, 1, axis=0), bounds) / (variances + 1e-300)
        patterns = np.sqrt(segment_means(pattern**2, bounds))
        for names, values in (
            (["var"], np.sqrt(variances)),
            (["autocorrelation"], memories),
            (["season", "shape"], patterns),
        ):
            sizes = np.where(np.isin(kinds, names), np.diff(values, axis=0), sizes)
    return sizes[:, 0] if sizes.shape[1] == 1 else np.hypot.reduce(np.abs(sizes), axis=1)
