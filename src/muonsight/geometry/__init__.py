"""Poses, and where a line is inside a solid. Each shape is one module with the same functions."""
