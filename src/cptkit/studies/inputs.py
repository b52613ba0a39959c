"""A study's subject: a series with `detect` arguments, or a fit whose request is reused."""

from collections.abc import Collection, Mapping
from typing import Any

from cptkit.api import DEFAULT_METHOD, Detector, MethodSpec, detector_from, row_of, split_inputs
from cptkit.core.series import Series, as_series
from cptkit.result.segmentation import Segmentation

_NOISE_OPTIONS = {"family", "sigma"}


def series_of(
    x: Any, options: dict[str, Any], methods: Collection[Any] = ()
) -> tuple[Series, dict[str, Any]]:
    """The checked data of a series or a fit, and the options that are left for the method."""
    inputs, options = split_inputs(options, methods)
    any_index = (
        not isinstance(x, Segmentation) and bool(methods) and all(row_of(each).any_index for each in methods)
    )
    return as_series(x, options.pop("index", None), **inputs, any_index=any_index), options


def series_and_detector(
    x: Any, method: MethodSpec | None, options: dict[str, Any]
) -> tuple[Series, Detector]:
    """With no method, a fit's own request is used, changed by the options; other data gets the default."""
    series, options = series_of(x, options, [method])
    return series, _detector(x, method, options)


def series_and_detectors(
    x: Any, methods: Mapping[str, MethodSpec], options: dict[str, Any]
) -> tuple[Series, dict[str, Detector]]:
    """The same for several labelled methods."""
    series, options = series_of(x, options, methods.values())
    return series, {label: _detector(x, method, options) for label, method in methods.items()}


def _detector(x: Any, method: MethodSpec | None, options: dict[str, Any]) -> Detector:
    if isinstance(method, Mapping) and {"index", "covariates"} & set(method):
        raise ValueError("index and covariates belong to the data: pass them beside the method, not in it.")
    if not isinstance(x, Segmentation):
        return detector_from(DEFAULT_METHOD if method is None else method, **options)
    if method is None or method == x.method:
        return x.detector.replace(**options)
    return _with_model_of(x, detector_from(method, **{"seed": x.request.seed, **options}))


def _with_model_of(fit: Segmentation, detector: Detector) -> Detector:
    """Another method, told what the fit's request says of the data, as far as it has the same options."""
    if "cost" in fit.request.options and "cost" in detector.method.options - set(detector.request.options):
        return detector.replace(cost=fit.request.options["cost"])
    if detector.request.change_in is None and fit.request.change_in in detector.method.change_in:
        detector = detector.replace(change_in=fit.request.change_in)
    model = detector.request.change_in or detector.method.change_in[0]
    if model != fit.change_in or _NOISE_OPTIONS & set(detector.request.options):
        return detector
    shared = _NOISE_OPTIONS & detector.method.options
    return detector.replace(**{name: value for name, value in fit.request.options.items() if name in shared})


def fit_of(x: Any, method: MethodSpec | None, options: dict[str, Any]) -> Segmentation:
    """The fit itself if nothing about it is to change, and otherwise a new one."""
    if isinstance(x, Segmentation) and method is None and not options:
        return x
    series, detector = series_and_detector(x, method, options)
    return detector.fit(series)
