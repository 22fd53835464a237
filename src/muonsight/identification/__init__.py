"""Naming materials: likelihoods, adaptation to a coat, and the network of the CMADA paper."""
