"""NetCDF files are decoded, and their dimensions name the axes."""

import h5py
import numpy as np
import pytest
import xarray

import core
from tests.helpers.layouts import make_positions, make_waves, open_file, read_all
from tests.helpers.trajectory_files import write_hdf5

U = make_waves(12, 32, 32)
HOURS = 6 * np.arange(32)
X = make_positions(32)
FILL_VALUE = -32767


def write_packed(packed):
    with h5py.File(write_hdf5("packed.nc", {"u": packed, "time": HOURS, "x": X}), "a") as file:
        file["u"].attrs.update(scale_factor=0.001, add_offset=280.0, _FillValue=np.int16(FILL_VALUE))
    return "packed.nc"


@pytest.mark.parametrize("engine", ["scipy", "h5netcdf"])
@pytest.mark.parametrize(
    ("dimensions", "order"),
    [(("nu", "time", "x"), (0, 1, 2)), (("lon", "nu", "valid_time"), (2, 0, 1)), (("nu", "t", "depth"), (0, 1, 2))],
)
def test_read_netcdf_uses_named_dimensions(engine, dimensions, order):
    values = [np.linspace(1, 2, 12), np.datetime64("2000-01-01T00", "ns") + HOURS.astype("m8[h]"), X]
    coordinates = {name: values[axis] for name, axis in zip(dimensions, order)}
    xarray.Dataset({"u": (dimensions, U.transpose(order))}, coordinates).to_netcdf("waves.nc", engine=engine)

    dataset = open_file("waves.nc")

    np.testing.assert_array_equal(read_all(dataset)[:, :, 0], U)
    assert dataset.stored_dt == 6
    assert dataset.length == 1
    assert dataset.parameter_names == ["nu"]


def test_read_netcdf_ignores_single_level():
    variables = {"u": (("time", "lat", "lon"), U[0, :, None])}
    xarray.Dataset(variables, {"time": HOURS, "lat": [45.0], "lon": X}).to_netcdf("waves.nc", engine="scipy")
    np.testing.assert_array_equal(read_all(open_file("waves.nc"))[0, :, 0], U[0])


def test_read_netcdf_unpacks_integers():
    dataset = open_file(write_packed(np.round(1000 * U[0]).astype(np.int16)))
    np.testing.assert_allclose(read_all(dataset)[0, :, 0], 280 + U[0], atol=1e-3)


def test_read_netcdf_locates_missing_value():
    packed = np.round(1000 * U[0]).astype(np.int16)
    packed[7, 3] = FILL_VALUE
    with pytest.raises(core.InputError, match=r"missing value.* frame 7, point 3"):
        core.inspect(write_packed(packed), axes="tx")


def test_read_netcdf_refuses_link_to_other_file():
    write_hdf5("other.h5", {"u": U})
    with pytest.raises(core.InputError, match="refers to other files"):
        core.inspect(write_hdf5("linked.nc", {"u": h5py.ExternalLink("other.h5", "u")}))
