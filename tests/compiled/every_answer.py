"""The changepoints of every method and model on a few short series, to compare between processes."""

import json
import sys

import numpy as np

import cptkit as cpt
from cptkit.registry import TABLE
from tests.support import noise

PARTS = 4
_BRIEFLY = {"ecp": {"n_permutations": 39}, "kcp": {"n_permutations": 39}, "npmojo": {"n_boot": 39}}


def series(row, change_in, n=90):
    several = row.wide or change_in == "correlation"
    x = noise((n, 3 if several else 1), seed=3) + np.repeat([0.0, 5.0, 1.0], n // 3)[:, None]
    x[n // 3 : 2 * n // 3] += 2 * noise((n // 3, 1), seed=4)
    options = _BRIEFLY.get(row.name, {})
    yield "steps", x, options | ({"covariates": noise(n, seed=7)} if change_in == "regression" else {})
    if change_in == row.change_in[0]:
        yield "ties", np.rint(x / 2), options
        yield "held", x[np.arange(n) // 2 * 2], options
        if row.name == "pelt":
            yield "counts", np.rint(np.abs(x)), {"family": "poisson", "penalty": 1}
            yield "outcomes", 1.0 * (x > 1), {"family": "bernoulli", "penalty": 1}
        if row.column_gaps:
            yield (
                "gaps",
                np.where(noise((n, 2), seed=5) > 1.5, np.nan, x[:, :1] + noise((n, 2), seed=6)),
                options,
            )


def answers(part):
    rows = [row for row in TABLE.values() if row.available and not row.alias_of][part::PARTS]
    return {
        f"{row.name} {change_in} {name}": (
            cpt.detect(x, row.name, change_in=change_in, **options).changepoints.tolist()
        )
        for row in rows
        for change_in in row.change_in
        for name, x, options in series(row, change_in)
    }


if __name__ == "__main__":
    print(json.dumps(answers(int(sys.argv[1]))))
