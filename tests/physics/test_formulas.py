import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from muonsight import material
from muonsight.physics import spectra
from muonsight.physics.energy_loss import FAST_MUON, stopping_power
from muonsight.physics.gauges import Bins
from muonsight.physics.kinematics import kinetic_energy
from muonsight.physics.scale_mixture import WEIGHTS, Scales
from muonsight.physics.scattering import core_variance
from muonsight.physics.typical_matter import loss_rate
from muonsight.runtime import fastmath

MOMENTA = np.array([50.0, 200, 1000, 3000, 1e4, 1e5])
GEANT4_MEV_PER_MM = {
    "water": [0.7256, 0.2167, 0.2088, 0.2290, 0.2498, 0.2977],
    "Fe": [3.940, 1.220, 1.231, 1.383, 1.548, 2.159],
    "Pb": [3.998, 1.323, 1.418, 1.637, 1.904, 3.611],
}


@pytest.mark.parametrize("name", GEANT4_MEV_PER_MM)
def test_energy_loss_matches_geant4(name):
    found = stopping_power(material(name), kinetic_energy(MOMENTA))
    assert found == pytest.approx(GEANT4_MEV_PER_MM[name], rel=0.03)


@pytest.mark.parametrize("name", ["water", "Al", "Fe", "Cu", "Ag", "Pb", "W", "U"])
def test_the_radiation_length_predicts_the_energy_loss(name):
    root = np.float32(1000 / material(name).radiation_length) ** 0.5
    assert loss_rate(root)[0] == pytest.approx(
        stopping_power(material(name), np.array(FAST_MUON)), rel=0.08
    )


@given(st.sampled_from(["water", "Al", "Fe", "Pb"]), st.floats(-2, 1.3))
def test_the_core_is_within_highlands_stated_accuracy(name, decades):
    thickness = 10**decades
    highland = 13.6 * thickness**0.5 * (1 + 0.038 * np.log(thickness))
    core = core_variance(material(name), np.array(thickness * material(name).radiation_length))
    assert core**0.5 == pytest.approx(highland, rel=0.11)


def test_sources_have_their_published_rates():
    assert spectra.ecomug().rates.sum() * 1e6 == pytest.approx(129, abs=0.5)
    assert spectra.cry().quantiles(np.array([0.2, 0.5, 0.8])) == pytest.approx(
        [1003, 2747, 7755], rel=0.015
    )


def test_a_cos_squared_flux_on_a_flat_plane_has_a_mean_cosine_of_0_8():
    source = spectra.from_intensity(lambda p, cos: cos**2 + 0 * p, 1000, 2000)
    assert np.average(source.cos_zeniths, weights=source.rates.sum(axis=0)) == pytest.approx(
        0.8, abs=1e-4
    )
    assert source.rates.sum() * 1e6 == pytest.approx(np.pi / 2, rel=1e-3)


def test_a_momentum_bin_confines_the_mixture():
    scales = 2.0 ** Scales(spectra.cry()).mixture(Bins((2000.0, 4000.0))).octaves
    middle_bin_upright = scales[len(scales) * 2 // 3 - 1, 0]
    assert 4000**-2 < np.exp(WEIGHTS @ np.log(middle_bin_upright)) < 2000**-2
    assert 4000**-2 < middle_bin_upright[2] < middle_bin_upright[6] < 2000**-2
    assert WEIGHTS.sum() == pytest.approx(1)


@given(st.floats(-60, 60, width=32))
def test_the_fast_logarithm_and_exponential(power):
    assert fastmath.exp2(np.float32(power)) == pytest.approx(2.0**power, rel=1e-4, abs=0)
    assert fastmath.log2(np.float32(2.0**power)) == pytest.approx(power, abs=2e-5)
