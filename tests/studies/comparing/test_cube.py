"""xarray: a series from a DataArray, and maps from a cube."""

import pickle

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import cptkit as cpt

TIMES = pd.date_range("2020-01-01", periods=60, freq="MS")


@pytest.fixture
def cube():
    values = np.random.default_rng(0).uniform(-0.1, 0.1, (3, 60, 4))
    values[0, 20:] += 2
    values[0, 40:] -= 5
    values[2, :, 3], values[2, 1:, 2], values[0, 40, 0] = np.nan, np.nan, np.nan
    coordinates = {"lat": ("lat", [5.0, 6.0, 7.0], {"units": "degrees_north"}), "time": TIMES}
    return xr.DataArray(values, coordinates, ("lat", "time", "lon"))


def test_a_data_array_is_oriented_by_its_time(cube):
    series = cube.isel(lat=0, drop=True).transpose("lon", "time")
    for array in (
        series,
        series.T,
        series[1],
        series.rename(time="when"),
        cube[:1],
        series[1].to_dataset(name="v"),
    ):
        assert cpt.detect(array, "pelt").tidy()["first_after"].tolist() == TIMES[[20, 40]].tolist()
    with pytest.raises(ValueError, match=r"use batch\(cube"):
        cpt.detect(cube)


@pytest.mark.parametrize("method", ["pelt", "auto"])
def test_maps_have_the_largest_change_and_say_what_is_missing(cube, method):
    maps = cpt.batch(cube, method, dim="time", penalty=50).to_xarray()
    np.testing.assert_array_equal(maps["n_changes"], [[2] * 4, [0] * 4, [0, 0, np.nan, np.nan]])
    np.testing.assert_array_equal(maps["change_time"][0], TIMES[[41, 40, 40, 40]])
    np.testing.assert_allclose(maps["change_size"][0], -5, atol=0.2)
    assert maps[["change_time", "change_size"]].isel(lat=[1, 2]).isnull().to_dataarray().all()
    assert "too short" in maps["error"][2, 2].item()
    assert (maps["error"] != "").sum() == 1
    assert maps["lat"].attrs == {"units": "degrees_north"}


@pytest.mark.parametrize("chunks", [{"lat": 1, "lon": 1}, {"time": 7}])
def test_a_dask_array_is_not_read_until_asked(cube, chunks):
    read = []
    lazy = cube.chunk(chunks)
    lazy.data = lazy.data.map_blocks(lambda block: read.append(0) or block, meta=np.empty((0, 0, 0)))
    result = cpt.batch(lazy, "pelt", dim="time")
    maps = result.to_xarray()
    assert "12 series" in repr(result)
    assert not read
    assert maps.compute().identical(cpt.batch(cube, "pelt", dim="time").to_xarray())


def test_tables_and_a_plot(cube):
    result = pickle.loads(
        pickle.dumps(cpt.batch(cube.assign_coords(time=range(1960, 2020)), "pelt", penalty=50))
    )
    assert result.tidy().iloc[2][["lat", "lon", "cp", "first_after"]].tolist() == [5, 1, 20, 1980]
    assert result.glance()["change_time"].dropna().tolist() == [2001, 2000, 2000, 2000]
    assert result.plot().draw().axes
    assert cpt.batch(cube[0, :, 1], "pelt").glance()["n_changes"].tolist() == [2]


def test_errors_name_their_cause(cube):
    with pytest.raises(ValueError, match=r"no dimension 'tim'.*lat, time, lon"):
        cpt.batch(cube, dim="tim")
    with pytest.raises(ValueError, match="out of order"):
        cpt.batch(cube[:, ::-1].chunk(), dim="time")
    with pytest.raises(ValueError, match="Name it with dim"):
        cpt.batch(xr.DataArray(cube.values))
    with pytest.raises(ValueError, match="by does not apply"):
        cpt.batch(cube, by="lat")
    with pytest.raises(ValueError, match="only to an xarray"):
        cpt.batch(cube.values[0], dim="time")
