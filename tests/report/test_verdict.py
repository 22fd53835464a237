"""The verdict of an analysis claims no more than its results do."""

import pytest

from muonsight.report.verdict import verdict_on

IRON = {
    "name": "A",
    "material": "Fe",
    "probabilities": {"Fe": 0.99, "Pb": 0.01},
    "radiation_length": 17.6,
    "radiation_length_error": 0.5,
}
LEAD = IRON | {
    "material": "Pb",
    "probabilities": {"Pb": 0.6, "UO2@11": 0.4},
    "radiation_length": 5.6,
}


@pytest.mark.parametrize(
    ("objects", "more", "gravity"),
    [
        ([], {}, "clear"),
        ([IRON], {}, "clear"),
        ([IRON], {"limit_kg": None}, "inconclusive"),
        ([IRON], {"check": {"passed": False}}, "inconclusive"),
        ([IRON | {"probabilities": {"Fe": 0.9, "Pb": 0.1}}], {}, "inconclusive"),
        ([IRON | {"radiation_length_error": 15}], {}, "inconclusive"),
        ([LEAD | {"material": "unknown", "probabilities": {"Fe": 1}}], {}, "inconclusive"),
        ([LEAD | {"material": "unknown"}], {}, "inconclusive"),
        ([IRON, LEAD], {"limit_kg": None}, "alarm"),
    ],
)
def test_only_a_sound_fit_without_dense_matter_is_clear(objects, more, gravity):
    verdict = verdict_on({"objects": objects, "limit_kg": 0.36} | more)
    assert verdict.gravity == gravity
    assert ("0.36 kg" in verdict.title) == (gravity == "clear")
    assert verdict.reasons or gravity == "alarm"
