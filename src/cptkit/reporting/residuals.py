"""Whether what the fit leaves over looks like the noise that most methods suppose."""

import numpy as np

from cptkit.models.gaps import column_segments
from cptkit.models.kinds import kind_of
from cptkit.models.signal import segment_bounds, segment_means
from cptkit.reporting.section import NotApplicableError, Section
from cptkit.result.segmentation import Segmentation

_MAX_COLUMNS = 4
_OUTLIER_DEVIATIONS = 4
_SHORTEST_SEGMENT = 20


def residual_section(fit: Segmentation) -> Section:
    sample = fit.series.sample
    values = sample.values[:, :_MAX_COLUMNS]
    missing = np.zeros(values.shape, bool) if sample.missing is None else sample.missing[:, :_MAX_COLUMNS]
    residuals = fit.even_residuals[:, :_MAX_COLUMNS]
    noisy = np.flatnonzero(residuals.std(axis=0, where=~missing) > 1e-13 * np.abs(values).max(axis=0))
    if noisy.size == 0:
        raise NotApplicableError("The fit is exact, so there are no residuals to check.")
    segments = list(column_segments(missing, segment_bounds(fit.finding.changepoints, sample.n)))
    steady = kind_of(fit.change_in).steady_noise and fit.settings.get("family") in (None, "gaussian")

    section = Section()
    for column in noisy:
        rows, bounds, _ = segments[column]
        errors = residuals[rows, column]
        spreads = np.sqrt(segment_means(errors[:, None] ** 2, bounds))[:, 0]
        scale = errors.std() if steady else np.repeat(np.where(spreads > 0, spreads, 1), np.diff(bounds))
        findings = [_memory(errors / scale), _outliers(errors / scale)]
        if steady:
            findings.append(_spread(spreads, np.diff(bounds)))
        name = {"Column": sample.names[column]} if len(sample.names) > 1 else {}
        section.rows += [
            name | dict(zip(("Check", "Result", "Reading"), each, strict=True)) for each in findings
        ]
    section.lead = (
        "The residuals are the data minus the fitted signal. They should look like featureless noise."
    )
    if len(sample.names) > _MAX_COLUMNS:
        section.notices.append(
            f"Only the first {_MAX_COLUMNS} of {len(sample.names):,} columns were checked."
        )
    return section


def _memory(errors: np.ndarray) -> tuple[str, str, str]:
    centred = errors - errors.mean()
    rho = float(centred[1:] @ centred[:-1] / max(centred @ centred, 1e-300))
    if abs(rho) <= max(0.2, 2 / np.sqrt(len(errors))):
        reading = "Little or none"
    elif rho > 0:
        reading = "Neighbours are alike. The intervals and p-values allow for that"
    else:
        reading = "Neighbours alternate, which can hide small changes"
    return "Autocorrelation", f"{rho:.2f} at lag 1", reading


def _outliers(errors: np.ndarray) -> tuple[str, str, str]:
    distances = np.abs(errors - np.median(errors))
    # The median alone is zero where most values are tied.
    deviation = max(1.4826 * np.median(distances), 1.2533 * distances.mean())
    count = int((distances > _OUTLIER_DEVIATIONS * deviation).sum())
    many = count > len(errors) / 2000 + 1 or distances.max() > 6 * deviation
    reading = "More extreme than Gaussian noise. The p-values allow for that" if many else "Nothing unusual"
    return "Outliers", f"{count:,} beyond {_OUTLIER_DEVIATIONS} deviations", reading


def _spread(spreads: np.ndarray, lengths: np.ndarray) -> tuple[str, str, str]:
    long = lengths >= _SHORTEST_SEGMENT
    if long.sum() < 2:
        return "Equal spread", "not checked", f"It takes two segments of {_SHORTEST_SEGMENT} observations"
    widest, narrowest = spreads[long].max(), spreads[long].min()
    if narrowest <= 1e-9 * widest:
        return "Equal spread", "a segment has no noise", "Part of the series is stuck at one value"
    reading = "About equal" if widest <= 2 * narrowest else "Unequal. Try looking for changes in meanvar"
    return "Equal spread", f"widest is {widest / narrowest:.1f} times the narrowest", reading
