"""When a control series is to be subtracted, instead of regressed on."""

import math
from dataclasses import replace

import numpy as np

from cptkit.inference.effects.regression import Regression
from cptkit.inference.effects.sizes import EVIDENT, Sizes

_EXPLAINED = 2.5
_SLACK = 1.1
_ALIKE = 4.0


def is_parallel(sizes: Sizes, values: np.ndarray, control: np.ndarray) -> bool:
    """Whether the values less the control, a difference in differences, is the better reading of the changes.

    If the control has noise of its own, the data only bound its coefficient, between the two regressions
    (Frisch 1934). Where 1 lies within those bounds and the control shifts too, that is taken if it explains
    an apparent effect away, or if the two series are alike in noise and share nothing but their shifts.
    """
    fitted, noise = sizes.evidence.fitted, sizes.regression
    if noise is None or not sizes.only_size.all():
        return False
    plain, kept = replace(fitted.model, season=0.0), fitted.changepoints[sizes.evidence.significant]

    def measured(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        regression = Regression.of(replace(fitted, observed=x[:, None], model=plain), kept, None)
        pairs = zip(sizes.terms, sizes.windows.tolist(), strict=True)
        each = (regression.estimate(terms[-1], terms[:-1], *window) for terms, window in pairs)
        scores = np.array([one.test.score for one in each])
        return regression.residuals * regression.unit, scores

    (own, _), (theirs, shifts), (_, left) = map(measured, (values, control, values - control))
    shared, variances = float(own @ theirs), sorted((float(own @ own), float(theirs @ theirs)))
    if shifts.max() < EVIDENT or shared > _SLACK * variances[0] or variances[1] <= 0:
        return False
    unrelated = abs(shared) <= EVIDENT * math.sqrt(variances[0] * variances[1] / len(own))
    explained = bool(((sizes.scores > _EXPLAINED) & (left < _EXPLAINED) & (shifts > EVIDENT)).any())
    return explained or (unrelated and variances[1] < _ALIKE * variances[0])
