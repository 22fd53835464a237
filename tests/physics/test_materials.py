import numpy as np
import periodictable
import pytest
from hypothesis import given
from hypothesis import strategies as st

import muonsight
from muonsight import InputError, material


@pytest.mark.parametrize(
    ("name", "grams_per_cm2"),  # Particle Data Group
    [("Al", 24.01), ("Fe", 13.84), ("Pb", 6.37), ("U", 6.00), ("water", 36.08), ("air", 36.62)],
)
def test_radiation_lengths_are_the_published_ones(name, grams_per_cm2):
    found = material(name)
    assert found.radiation_length / 10 * found.density == pytest.approx(grams_per_cm2, rel=2e-3)


def test_every_element_to_uranium_follows_dahls_formula():
    for z in range(3, 93):
        element = periodictable.elements[z]
        dahl = 716.4 * element.mass / (z * (z + 1) * np.log(287 / z**0.5))
        found = material(element.symbol)
        assert found.radiation_length / 10 * found.density == pytest.approx(dahl, rel=0.03)


@pytest.mark.parametrize("spelling", ["pb", "PB", "lead", " Lead "])
def test_names_may_be_spelt_as_people_do(spelling):
    assert material(spelling) == material("Pb")


def test_a_formula_gives_the_published_compound():
    assert material("Bi4Ge3O12", 7.13).radiation_length == pytest.approx(11.18, rel=3e-3)
    assert material("H2O", 1).radiation_length == pytest.approx(
        material("water").radiation_length, rel=1e-3
    )


def test_with_a_density_capitals_decide_between_cobalt_and_carbon_monoxide():
    assert material("Co", 1).effective_z == 27
    assert 6 < material("CO", 1).effective_z < 8


@given(st.floats(0.01, 20))
def test_radiation_length_is_inverse_to_density(density):
    assert material("Fe", density).radiation_length * density == pytest.approx(138.4, rel=1e-3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("concret",), "Did you mean 'concrete'"),
        (("NaCl",), "needs a `density`"),
        (("Xx2", 1), "unknown material"),
        (("", 1), "unknown material"),
        (("Fe", -1), "above 0"),
    ],
)
def test_mistakes_are_explained(arguments, message):
    with pytest.raises(InputError, match=message):
        muonsight.material(*arguments)
