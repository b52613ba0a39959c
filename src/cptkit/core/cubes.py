"""Which way time runs in an xarray `DataArray`. Nothing here imports xarray."""

import sys
from collections.abc import Hashable
from typing import Any

import pandas as pd

from cptkit.core import checks


def is_xarray(x: Any) -> bool:
    """Whether it is a DataArray or a Dataset, which it cannot be unless xarray is loaded."""
    xarray = sys.modules.get("xarray")
    return xarray is not None and isinstance(x, xarray.DataArray | xarray.Dataset)


def data_array(x: Any) -> Any:
    """A DataArray, or the only variable of a Dataset."""
    if not hasattr(x, "data_vars"):
        return x
    if len(names := list(x.data_vars)) != 1:
        raise ValueError(f"the xarray Dataset has the variables {names}. Choose one, as in data[name].")
    return x[names[0]]


def time_dimension(array: Any, dim: Hashable | None = None) -> Hashable | None:
    """The dimension asked for, or else the one named "time", or else the only one of dates or durations."""
    names = [str(name) for name in array.dims]
    if dim is not None and dim not in array.dims:
        raise ValueError(
            f"the array has no dimension {dim!r}.{checks.suggestion(dim, names)} Its dimensions are "
            f"{', '.join(names)}."
        )
    named = [name for name in array.dims if str(name).lower() == "time"]
    dated = [name for name in array.dims if array[name].dtype.kind in "Mm"]
    return dim if dim is not None else next((each[0] for each in (named, dated) if len(each) == 1), None)


def time_in_rows(x: Any) -> pd.DataFrame | pd.Series:
    """One series, of one or several columns. With no sign of which dimension is time, it is the first."""
    if hasattr(x, "data_vars") and len(x.sizes) == 1:
        return x.reset_coords(drop=True).to_pandas()
    array = data_array(x)
    time = time_dimension(array) or next(iter(array.dims), None)
    array = array.squeeze([name for name, size in array.sizes.items() if size == 1 and name != time])
    if array.ndim not in (1, 2):
        raise ValueError(
            f"the array has {array.ndim} dimensions, and a series has time and at most one more. For each "
            "pixel of a cube, use batch(cube, dim=...)."
        )
    return array.transpose(time, ...).to_pandas()
