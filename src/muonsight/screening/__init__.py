"""Decisions: is there a lump of heavy metal, and is this as declared?"""
