import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

from muonsight import material
from muonsight.objects.naming import COMMON_MATERIALS, mass_length, name_material


def draws(radiation_length, error):
    return np.log(1000 / radiation_length) + error * norm.ppf((np.arange(200) + 0.5) / 200)


@pytest.mark.parametrize(
    ("radiation_length", "error", "claim"),
    [
        (5.5, 0.005, "Pb"),
        (17.5, 0.02, "Fe or stainless-steel"),
        (3.35, 0.05, "W, Au or U"),
        (4.4, 0.25, "heavy metal"),
        (120, 0.5, "light matter"),
        (9.5, 0.5, "undetermined"),
        (9.5, 0.02, "none of the candidates"),
    ],
)
def test_a_claim_says_no_more_than_the_error_allows(radiation_length, error, claim):
    assert name_material(draws(radiation_length, error), 0.02, COMMON_MATERIALS).claim == claim


@given(st.floats(2, 600), st.floats(0.01, 1))
def test_what_is_claimed_is_probable(radiation_length, error):
    naming = name_material(draws(radiation_length, error), 0.025, COMMON_MATERIALS)
    assert sum(naming.probabilities.values()) == pytest.approx(1)
    if naming.material != "unknown":
        assert sum(naming.probabilities[name] for name in (naming.material, *naming.alike)) >= 0.95


def test_mass_is_known_though_the_heavy_metal_is_not():
    per_gram, error = mass_length(draws(4.4, 0.25), 0.025, ["Fe", "Pb"])
    assert error < 0.1
    for metal in map(material, ("Pb", "W", "U")):
        assert per_gram == pytest.approx(metal.radiation_length * metal.density / 10, rel=0.08)
