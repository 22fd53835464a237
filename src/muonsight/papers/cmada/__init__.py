"""CMADA's experiments."""
