"""Straight tracks on each side of the volume, and the most probable path between them."""
