import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad

from muonsight.physics.moments import carried, even_moments, mixed_determinant

lengths = st.floats(-500, 500)


def square(matrix):
    return np.array([matrix[:2], matrix[1:]])


@given(lengths, st.floats(0.1, 300), lengths)
def test_carried_moments_are_the_integrals_from_the_new_origin(bottom, thickness, lever):
    top = bottom + thickness
    expected = [quad(lambda t, n=n: 0.3 * (t + lever) ** n, bottom, top)[0] for n in range(3)]
    assert carried(even_moments(0.3, top, bottom), lever) == pytest.approx(expected, abs=1e-6)


@given(st.integers(0, 999))
def test_the_mixed_determinant_is_the_middle_term_of_a_sums(seed):
    a, b = np.random.default_rng(seed).normal(size=(2, 3))
    of_a, of_b, of_sum = (np.linalg.det(square(matrix)) for matrix in (a, b, a + b))
    assert mixed_determinant(a, b) == pytest.approx(of_sum - of_a - of_b, abs=1e-12)
