"""Voxel images of the volume: the methods, their projector, and measures of quality."""
