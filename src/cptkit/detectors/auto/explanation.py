"""What the default decided, in words."""

from collections.abc import Sequence

import numpy as np

from cptkit.core.display import counted
from cptkit.detectors.auto.changes import Changes
from cptkit.detectors.auto.stories import Story
from cptkit.models.constants import CLIP, PRECISION
from cptkit.models.kinds import kind_of
from cptkit.models.seasons.cycles import Cycle

_SIGNALS = {
    "levels": ("flat", "flat between changes"),
    "slope": ("one straight line", "one steady slope with steps in it"),
    "curve": ("a smooth curve", "a smooth curve"),
    "lines": ("one straight line", "straight between changes"),
}
_SEASONS = {"day": "a daily", "week": "a weekly", "month": "a monthly", "year": "a yearly"}
# Noise that takes more than a twentieth of the series to forget a shock cannot be told from a random walk.
_UNIT_ROOT = 20


def summarise_noise(story: Story) -> tuple[float, float]:
    """The noise's deviation and lag-one correlation: for a random walk, the deviation of its step and 1."""
    noise, sigma = story.signal.noise, story.track.judge.sigma
    if sigma is not None:
        return sigma, 0.0
    residuals = story.residuals[~story.outliers]
    if len(residuals) < 2 or _is_noiseless(story):
        return 0.0, 0.0
    if _is_walk(story):
        return float(np.diff(residuals).std()), 1.0
    correlation = noise.autocorrelation
    return float(residuals.std()), correlation * (correlation**2 * len(residuals) > CLIP**2) + 0.0


def name_of_model(stories: Sequence[Story], change_in: str) -> str:
    """The model in a few words."""
    if not stories:
        return "constant"
    story = _most_persistent(stories)
    noise, correlation = story.signal.noise, summarise_noise(story)[1]
    parts = (
        "smooth curve" if any(each.signal.form == "curve" for each in stories) else change_in,
        any(each.seasons.cycles for each in stories) and "season",
        correlation and ("random walk" if correlation == 1 else "ARMA" if noise.ar2 or noise.ma else "AR(1)"),
    )
    return " + ".join(part for part in parts if part)


def explain(stories: Sequence[Story], changes: Changes, episodes: np.ndarray | None, n_outliers: int) -> str:
    """The model in sentences."""
    if not stories:
        return "The series is constant."
    story = max(stories, key=lambda each: list(_SIGNALS).index(each.signal.form))
    bends = len(story.changes.places) and (story.changes.kinds == "slope").all()
    signal = "a line that bends" if bends else _SIGNALS[story.signal.form][bool(len(story.changes.places))]
    cycles = {_season(each): None for one in stories for each in one.seasons.cycles}
    seasons = ", plus " + " and ".join(cycles) if 0 < len(cycles) <= 4 else ", plus seasons" * bool(cycles)
    covariates = ", once the covariates' effects are taken out" * (story.track.covariates is not None)
    sentences = [f"The signal is {signal}{seasons}{covariates}.", _noise(_most_persistent(stories))]
    if other := [
        kind_of(each).words
        for each in ("var", "autocorrelation", "season", "shape")
        if each in changes.kinds or (each == "var" and "meanvar" in changes.kinds)
    ]:
        sentences.append(f"There are changes in {' and in '.join(other)}.")
    if episodes is not None:
        sentences.append(
            f"{counted(len(episodes), 'passing excursion')} came back and count{'s' * (len(episodes) == 1)} as no change: see .episodes."
        )
    elif n_outliers:
        sentences.append(
            f"{counted(n_outliers, 'outlier')} {'was' if n_outliers == 1 else 'were'} set aside."
        )
    if any(each.outliers[-1] for each in stories):
        sentences.append(
            "The last point is far off its level. It is an outlier or the start of a change: the next will tell."
        )
    return " ".join(sentences)


def _season(cycle: Cycle) -> str:
    return (
        f"{_SEASONS[cycle.name]} season" if cycle.name else f"a season of period {round(cycle.period, 2):g}"
    )


def _noise(story: Story) -> str:
    noise, correlation = story.signal.noise, summarise_noise(story)[1]
    if _is_noiseless(story):
        return "There is no noise."
    if correlation == 1:
        return "The level wanders like a random walk, and only what stands out from that is a change."
    if noise.ar1**2 + 4 * noise.ar2 < 0 and noise.wanders:
        return "What is left swings up and down, without a steady period."
    if correlation and noise.ma > 0:
        return f"The level drifts beneath the noise, whose autocorrelation is {correlation:.2f}."
    return f"The noise has autocorrelation {correlation:.2f}." if correlation else "The noise is independent."


def _most_persistent(stories: Sequence[Story]) -> Story:
    return max(stories, key=lambda each: each.signal.noise.inflation)


def _is_noiseless(story: Story) -> bool:
    return bool(
        np.abs(story.residuals[~story.outliers]).max(initial=0)
        <= max(PRECISION * story.seasons.values.std(), 1e-12 * np.abs(story.track.x).max())
    )


def _is_walk(story: Story) -> bool:
    noise = story.signal.noise
    return (
        (1 - noise.autocorrelation) * len(story.aside) < _UNIT_ROOT
        and noise.autocorrelation > 0.9
        and noise.ar1**2 + 4 * noise.ar2 >= 0
    )
