"""The peers' side of `benchmarks.screen`, for an environment of their own: FILE.npy and the least change."""

import json
import sys
import time

import numpy as np
from asv import step_detect
from otava.analysis import compute_change_points


def asv(x, least):
    """It reports only rises."""
    rises = step_detect.detect_regressions(step_detect.detect_steps(x), threshold=least)[2]
    return [(after, 1) for _, after, _, _ in rises or ()]


def otava(x, least):
    points = compute_change_points(x, min_magnitude=least)[0]
    return [(int(each.index), 1 if each.stats.mean_2 > each.stats.mean_1 else -1) for each in points]


def timed(tool, columns, least):
    started = time.process_time()
    alerts = [(series, *alert) for series, x in enumerate(columns) for alert in tool(x, least)]
    return {"alerts": alerts, "seconds": time.process_time() - started}


if __name__ == "__main__":
    columns, least = np.load(sys.argv[1]).T.tolist(), float(sys.argv[2])
    print(json.dumps({"asv": timed(asv, columns, least), "Otava": timed(otava, columns, least)}))
