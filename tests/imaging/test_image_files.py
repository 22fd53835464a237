import xml.etree.ElementTree as ET

import h5netcdf
import nrrd
import numpy as np
import pytest
import tifffile
import xarray as xr
from scenes import DATA

from muonsight import InputError, export, load_image

STORED = DATA / "image_v1.nc"  # 6 × 5 × 4 voxels of 20 mm, whose lowest corner is (−50, −70, −10)


@pytest.fixture(scope="module")
def density():
    return xr.load_dataset(STORED)["density"].values


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_image_opens_whole(density, version):
    found = load_image(DATA / f"image_v{version}.nc")
    assert found.attrs["format_version"] == version
    assert {variable.dims for variable in found.values()} == {("x", "y", "z")}
    assert list(found.sizes) == ["x", "y", "z"]
    np.testing.assert_array_equal(found["density"], density)
    assert set(found) == {"density", "muons", "uncertainty"}
    assert (found.attrs["method"], float(found["x"][0])) == ("map", -40)


def test_netcdf_is_stored_with_x_last_as_viewers_take_it(density, tmp_path):
    export(STORED, tmp_path / "a.nc")
    with h5netcdf.File(tmp_path / "a.nc") as file:
        assert file["density"].dimensions == file["muons"].dimensions == ("z", "y", "x")
        np.testing.assert_array_equal(file["density"][:], density.T)
    assert load_image(tmp_path / "a.nc").identical(
        load_image(STORED).assign_attrs(format_version=2)
    )


def test_nrrd(density, tmp_path):
    export(STORED, tmp_path / "a.nrrd")
    values, header = nrrd.read(str(tmp_path / "a.nrrd"))
    np.testing.assert_array_equal(values, density)
    assert header["space origin"].tolist() == [-40, -60, 0]
    np.testing.assert_array_equal(header["space directions"], 20 * np.eye(3))


def test_tiff(density, tmp_path):
    export(STORED, tmp_path / "a.tif")
    with tifffile.TiffFile(tmp_path / "a.tif") as file:
        np.testing.assert_array_equal(file.asarray(), density.T)
        pixels, per_mm = file.pages[0].tags["XResolution"].value
        assert per_mm / pixels == pytest.approx(20, rel=1e-8)
        about = file.imagej_metadata
    # With these, ImageJ 1.53 measures the image's corner at (−50, −70), and its first slice at 0.
    assert [about[key] for key in ("spacing", "xorigin", "yorigin", "zorigin")] == [20, 2.5, 3.5, 0]


def test_vtk(density, tmp_path):
    export(STORED, tmp_path / "a.b.vti")
    head, _, data = (tmp_path / "a.b.vti").read_bytes().partition(b'<AppendedData encoding="raw">')
    grid = ET.fromstring(head + b"</VTKFile>").find("ImageData")
    numbers = {key: [float(word) for word in grid.get(key).split()] for key in grid.attrib}
    assert numbers == {
        "WholeExtent": [0, 6, 0, 5, 0, 4],
        "Origin": [-50, -70, -10],
        "Spacing": [20] * 3,
    }
    first_array = np.frombuffer(data.partition(b"_")[2], np.float32, density.size, offset=8)
    np.testing.assert_array_equal(first_array, density.ravel("F"))


def test_a_file_that_is_no_image_is_refused(tmp_path):
    (tmp_path / "a.nc").write_text("x0,y0")
    with pytest.raises(InputError, match="not a NetCDF image"):
        export(tmp_path / "a.nc", tmp_path / "a.tif")
