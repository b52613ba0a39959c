"""A cube of 200 x 200 x 400 on a local cluster: its time, its workers' memory, and its answers.

uv run python -m benchmarks.cube [METHOD [SIDE]]
"""

import os
import resource
import sys

import dask.array
import numpy as np
import pandas as pd
import xarray
from distributed import Client

import cptkit as cpt

TIMES = pd.date_range("2010-01-01", periods=400, freq="8D")
CHANGE = 250


def scene(side):
    """Unit noise, which falls by 3 in the upper half. The first tenth of the columns have no data."""
    noise = dask.array.random.default_rng(0).normal(size=(400, side, side), chunks=(400, 50, 50))
    cube = xarray.DataArray(noise, {"time": TIMES, "y": range(side), "x": range(side)}, ("time", "y", "x"))
    falls = (cube["y"] < side // 2).chunk(y=50) & (cube["time"] >= TIMES[CHANGE])
    return (cube - 3 * falls).where(cube["x"] >= side // 10)


def usage():
    return sum(os.times()[:2]), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main(method="pelt", side="200"):
    side = int(side)
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
        cpt.batch(scene(100)[:, ::10, ::10], method).to_xarray().compute()
        before = np.array(list(client.run(usage).values()))
        maps = cpt.batch(scene(side), method, dim="time").to_xarray().compute()
        after = np.array(list(client.run(usage).values()))
    land = maps.isel(x=slice(side // 10, None))
    late = abs(land["change_time"][: side // 2] - TIMES[CHANGE].to_numpy())
    print(f"processor time {(after - before)[:, 0].sum():.1f} s")
    print(f"a worker's peak memory {after[:, 1].max():.0f} MB, from {before[:, 1].max():.0f} MB at the start")
    print(f"placed within two steps {(late <= np.timedelta64(16, 'D')).mean().item():.2%}")
    print(f"false alarms {(land['n_changes'][side // 2 :] > 0).mean().item():.2%}")
    print(
        f"missing {maps['n_changes'].isnull().mean().item():.0%}, errors {(maps['error'] != '').sum().item()}"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
