"""How a solid is turned. Its own axes are the rows of a matrix."""

import numpy as np


def axes_of(degrees: tuple[float, float, float]) -> np.ndarray:
    """Turned about the scene's x, then y, then z."""
    axes = np.eye(3)
    for (a, b), angle in zip([(1, 2), (2, 0), (0, 1)], np.radians(degrees), strict=True):
        cos, sin = np.cos(angle), np.sin(angle)
        axes[:, [a, b]] = axes[:, [a, b]] @ [[cos, sin], [-sin, cos]]
    return axes.round(15)  # so that a quarter turn leaves faces exactly level


def degrees_of(axes: np.ndarray) -> np.ndarray:
    """The inverse of `axes_of`."""
    level = np.hypot(axes[0, 0], axes[0, 1])
    if level < 1e-6:  # the first and the last turn are then about one line
        about_x, about_z = 0.0, np.arctan2(-axes[1, 0], axes[1, 1])
    else:
        about_x, about_z = np.arctan2(axes[1, 2], axes[2, 2]), np.arctan2(axes[0, 1], axes[0, 0])
    return np.degrees([about_x, np.arctan2(-axes[0, 2], level), about_z])


def turned(axes: np.ndarray, turns: np.ndarray) -> np.ndarray:
    """Axes after a turn about the vector `turns`, by its length in radians. Both may be stacks."""
    cross = np.cross(turns[..., None, :], np.eye(3))
    angle = np.linalg.norm(turns, axis=-1)[..., None, None] / np.pi
    return axes + axes @ (np.sinc(angle) * cross + np.sinc(angle / 2) ** 2 / 2 * cross @ cross)
