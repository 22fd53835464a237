"""A flux table as people save it: the same spectrum, or a message with the cause."""

import numpy as np
import pytest

from muonsight import InputError
from muonsight.scene.flux_table import read_flux_table

MOMENTA = np.array([200, 500, 1000, 2000, 10000, 100000])
FLUXES = np.array([25.5, 27.5, 22.5, 13.5, 1.25, 0.003])


def table(header="momentum,flux", separator=",", momenta=MOMENTA, fluxes=FLUXES):
    rows = (f"{p:g}{separator}{flux:g}" for p, flux in zip(momenta, fluxes, strict=True))
    return "\n".join([header, *rows])


def spectrum(tmp_path, text):
    (tmp_path / "flux.csv").write_text(text, encoding="utf-8")
    return read_flux_table(tmp_path / "flux.csv")


@pytest.mark.parametrize(
    "text",
    [
        table("Momentum (GeV/c),Flux", momenta=MOMENTA / 1000),
        table("momentum [keV/c] flux", "   ", MOMENTA * 1000),
        table("momentum [MeV/c],flux [1/(cm2 s sr MeV/c)]", fluxes=FLUXES / 1e7),
        table("Site 3\n\nmomentum;flux", ";").replace(".", ","),
        table("momentum;flux;", ";").replace("0;", "0.000;"),
        table("momentum,flux,note") + ' ,"a guess, at best" # from 2019',
    ],
    ids=range(6),
)
def test_the_same_spectrum(tmp_path, text):
    clean, found = spectrum(tmp_path, table()), spectrum(tmp_path, text)
    np.testing.assert_allclose(found.momenta, clean.momenta, rtol=1e-9)
    np.testing.assert_allclose(found.rates, clean.rates, rtol=1e-9)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (table(momenta=MOMENTA / 1000), r"name their column `momentum \[GeV/c]`"),
        (table(momenta=MOMENTA * 1000), r"name their column `momentum \[keV/c]`"),
        ("momentum;flux\n500;27,5\n1.000;22,5\n10.000;1,25", "line 3: 1.000 could have"),
        ("momentum\tflux\n500\t27.5\n1,000\t22.5", "line 3: 1,000 could have"),
        ("momentum,flux\n500,27.5\n1,000,22.5", "line 3: it has more cells"),
        ("momentum;flux\n500,0;27,5\n1.000,0;22,5", "line 3: momentum is '1.000,0'"),
        (table("momentum,flux (counts)"), "unit of flux"),
    ],
    ids=range(7),
)
def test_what_is_unclear_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        spectrum(tmp_path, text)
