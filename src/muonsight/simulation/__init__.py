"""Muons through a scene: the fast transport."""
