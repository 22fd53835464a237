"""Recognising what a table's columns mean, and fitting them to a scene."""
