"""Materials, muon spectra, scattering and energy loss: every formula, once."""
