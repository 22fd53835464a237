"""Physical constants in the internal units: mm, MeV and radians."""

MUON_MASS = 105.6583755
ELECTRON_MASS = 0.51099895
FINE_STRUCTURE = 1 / 137.035999
ELECTRON_RADIUS = 2.8179403e-12
HIGHLAND_KICK = 13.6  # a kick's variance is this squared × radiation lengths × a bracket near 1
HIGHLAND_LOG = 0.038  # that bracket is 1 + this × ln(radiation lengths)
AVOGADRO = 6.02214076e23

MM_PER_M = 1000.0
MM3_PER_CM3 = 1000.0
SECONDS_PER_HOUR = 3600.0
