"""`detect` as a scikit-learn estimator."""

from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np

from cptkit.api import DEFAULT_METHOD, detect

try:
    from sklearn.base import BaseEstimator, ClusterMixin
    from sklearn.utils.validation import validate_data
except ModuleNotFoundError as error:
    raise ImportError(
        'ChangeDetector needs scikit-learn. Install it with: pip install "cptkit[sklearn]"'
    ) from error


class ChangeDetector(ClusterMixin, BaseEstimator):
    """Label each row of a series with its segment. Rows are time, and NaN is a gap.

    Parameters
    ----------
    method : str or callable
        A name from `methods()`.
    change_in : str, optional
        What changes. By default, the method decides.
    options : dict, optional
        Other arguments of `detect`, such as `penalty` or `seed`.

    Attributes
    ----------
    changepoints_ : array
        The number of rows before each change.
    labels_ : array
        Each row's segment, from 0.
    segmentation_ : Segmentation
        The whole fit.

    Examples
    --------
    >>> import cptkit as cpt
    >>> cpt.ChangeDetector("pelt").fit_predict([[0], [0], [0], [9], [9], [9]])
    array([0, 0, 0, 1, 1, 1])
    """

    def __init__(
        self,
        method: str | Callable[..., Any] = DEFAULT_METHOD,
        change_in: str | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self.method, self.change_in, self.options = method, change_in, options

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the changes of X, which is anything that `detect` takes. `y` is ignored."""
        fit = detect(X, self.method, change_in=self.change_in, **self.options or {})
        validate_data(self, X if np.ndim(X) == 2 else fit.series.values, skip_check_array=True)
        self.segmentation_, self.changepoints_ = fit, np.array(fit.changepoints)
        self.labels_ = fit.changepoints.searchsorted(np.arange(fit.n), "right")
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.one_d_array = True
        return tags
