"""Solids fitted to the muons: proposing them, fitting them, and naming and weighing them."""
