"""One method on every pixel of an xarray cube."""

import functools
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cptkit.core.cores import as_task
from cptkit.core.cubes import data_array, time_dimension
from cptkit.core.display import Printable, readable
from cptkit.core.series import checked_labels

if TYPE_CHECKING:
    from plotnine import ggplot

    from cptkit.studies.comparing.batch import Batch

type Search = Callable[[pd.DataFrame], "Batch"]

_VALUES_AT_ONCE = 2_000_000
_BYTES_IN_A_CHUNK = 2**23
_MAPS = ("n_changes", "change_time", "change_size", "error")


@dataclass(frozen=True, eq=False, repr=False)
class Cube(Printable):
    """The changes of each pixel of a cube, which are sought when they are first asked for."""

    array: Any
    dim: Hashable
    times: pd.Index
    method: str
    search: Search

    @classmethod
    def of(cls, data: Any, dim: Hashable | None, method: str, search: Search) -> "Cube":
        array = data_array(data)
        if (dim := time_dimension(array, dim)) is None:
            raise ValueError(f"which of {readable(array.dims)} is time? Name it with dim=.")
        if array.dtype.kind not in "fiub":
            raise TypeError(f"the cube must be numeric, but holds {array.dtype}.")
        return cls(array, dim, checked_labels(array.get_index(dim), array.sizes[dim]), method, search)

    def to_xarray(self) -> Any:
        """A Dataset over the other dimensions, which for a Dask array is lazy, and made chunk by chunk.

        It has n_changes, the change_time and change_size of the largest change, and error. A pixel with no
        data is missing in the first three, and so is one that failed, whose message is in `error`.
        """
        return self._maps.copy()

    @functools.cached_property
    def _maps(self) -> Any:
        import xarray

        array, lazy = self.array, self.array.chunks is not None
        if lazy and len(array.chunksizes[self.dim]) > 1:  # each pixel needs its whole series
            whole = {axis: -1 if name == self.dim else "auto" for axis, name in enumerate(array.dims)}
            array = array.copy(data=array.data.rechunk(whole, block_size_limit=_BYTES_IN_A_CHUNK))
        maps = xarray.apply_ufunc(
            functools.partial(_maps_in_task if lazy else _maps_of, times=self.times, search=self.search),
            array,
            input_core_dims=[[self.dim]],
            output_core_dims=[[]] * len(_MAPS),
            dask="parallelized",
            output_dtypes=[float, _times_at(self.times, np.array([-1])).dtype, float, object],
            keep_attrs=False,
        )
        dataset = xarray.Dataset(dict(zip(_MAPS, maps, strict=True)), attrs={"method": self.method})
        # The coordinates' attributes say where on Earth the map is.
        return dataset.assign_coords({name: self.array.coords[name].variable for name in dataset.coords})

    def glance(self) -> pd.DataFrame:
        """One row a pixel: its coordinates, and the variables of `to_xarray`."""
        maps = self._maps
        return (maps if maps.sizes else maps.expand_dims("series")).to_dataframe().reset_index()

    def tidy(self) -> pd.DataFrame:
        """One row a change, as in `Batch.tidy`, with the pixel's coordinates. It loads the whole cube."""
        array = self.array.transpose(..., self.dim)
        others = {name: array.get_index(name) for name in array.dims[:-1]}
        table = self.search(pd.DataFrame(array.to_numpy().reshape(-1, len(self.times)).T, self.times)).tidy()
        pixels = np.unravel_index(table.pop("series"), array.shape[:-1]) if others else ()
        places = {name: labels[at] for (name, labels), at in zip(others.items(), pixels, strict=True)}
        return pd.concat((pd.DataFrame(places), table), axis=1)

    def plot(self) -> "ggplot":
        """A map of the size of each pixel's largest change."""
        from cptkit.plots.maps import map_plot

        if len(others := [name for name in self.array.dims if name != self.dim]) != 2:
            raise ValueError(f"a map has two dimensions, and this has {len(others)}. Use to_xarray().")
        return map_plot(self.glance(), others[1], others[0], f"{self.method}: the largest change")

    def summary_parts(self) -> list[str | pd.DataFrame]:
        pixels = self.array.size // len(self.times)
        return [
            f"{self.method} on {pixels:,} series of {len(self.times):,} along {self.dim}. "
            "to_xarray() gives their maps."
        ]


def _maps_in_task(block: np.ndarray, times: pd.Index, search: Search) -> tuple[np.ndarray, ...]:
    with as_task():  # Dask already has the cores
        return _maps_of(block, times, search)


def _maps_of(block: np.ndarray, times: pd.Index, search: Search) -> tuple[np.ndarray, ...]:
    """The variables of `to_xarray`, for an array with time last."""
    rows = block.reshape(-1, len(times))
    counts, sizes = np.full((2, len(rows)), np.nan)
    places, errors = np.full(len(rows), -1), np.full(len(rows), "", object)
    observed, step = np.flatnonzero(~np.isnan(rows).all(axis=1)), _VALUES_AT_ONCE // len(times) + 1
    for start in range(0, len(observed), step):
        pixels = observed[start : start + step]
        found = search(pd.DataFrame(rows[pixels].T, times))
        changes = found.tidy()
        counts[pixels] = np.bincount(changes["series"], minlength=len(pixels))
        order = changes["size"].abs().sort_values(ascending=False, kind="stable").index
        largest = changes.loc[order].drop_duplicates("series")
        places[pixels[largest["series"]]], sizes[pixels[largest["series"]]] = largest["cp"], largest["size"]
        for i, message in found.failures.items():
            counts[pixels[i]], errors[pixels[i]] = np.nan, message
    return tuple(each.reshape(block.shape[:-1]) for each in (counts, _times_at(times, places), sizes, errors))


def _times_at(times: pd.Index, places: np.ndarray) -> np.ndarray:
    """The labels at these places, and a missing value at -1. The type does not depend on the places."""
    return pd.Series(times).reindex(np.append(places, -1)).to_numpy()[:-1]
