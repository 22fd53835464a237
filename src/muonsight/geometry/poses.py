"""How a solid or a frame is turned. Its own axes are the rows of a matrix."""

from dataclasses import dataclass, field

import numpy as np

_CROSSES = np.cross(np.eye(3)[:, None], np.eye(3)).reshape(3, 9)  # of each axis with each


@dataclass(frozen=True, eq=False)
class Motion:
    """A turn about the origin, and then a shift. Points and directions are the last axis."""

    turn: np.ndarray = field(default_factory=lambda: np.eye(3))  # its rows are where x, y, z go
    shift: np.ndarray = field(default_factory=lambda: np.zeros(3))

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return points @ self.turn + self.shift

    def __bool__(self) -> bool:
        """Whether it moves anything."""
        return bool(self.shift.any() or (self.turn != np.eye(3)).any())

    @property
    def inverse(self) -> "Motion":
        return Motion(self.turn.T, -self.shift @ self.turn.T)

    def then(self, other: "Motion") -> "Motion":
        return Motion(self.turn @ other.turn, other(self.shift))

    def about(self, pivot: np.ndarray | tuple[float, ...]) -> "Motion":
        """The same turn and shift, with the turn about another point."""
        return Motion(self.turn, self.shift + pivot - np.asarray(pivot) @ self.turn)


def axes_of(degrees: float | tuple[float, float, float]) -> np.ndarray:
    """Turned about the scene's x, then y, then z. One number is a turn about z."""
    axes, degrees = np.eye(3), degrees if isinstance(degrees, tuple) else (0, 0, degrees)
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
    cross = (turns @ _CROSSES).reshape(*turns.shape, 3)
    angle = np.linalg.norm(turns, axis=-1)[..., None, None] / np.pi
    return axes + axes @ (np.sinc(angle) * cross + np.sinc(angle / 2) ** 2 / 2 * cross @ cross)


def small_motion(numbers: np.ndarray) -> Motion:
    """From a shift, and a turn as `turned` takes it."""
    return Motion(turned(np.eye(3), numbers[3:]), numbers[:3])
