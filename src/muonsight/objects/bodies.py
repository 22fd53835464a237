"""Which parts touch, and which of those are one object."""

from collections.abc import Callable, Sequence
from itertools import combinations, count

import numpy as np
from scipy.sparse.csgraph import connected_components

from muonsight.objects import moves
from muonsight.objects.contests import CAREFUL, Judge
from muonsight.objects.parts import FAINTEST, Model, Part

_ALIKE = 2.25  # a ratio of densities


def beside(a: Part, b: Part, margin: float) -> bool:
    nested = a.within(b.layers[-1]) or b.within(a.layers[-1])
    return min(a.density, b.density) >= FAINTEST and not nested and a.touches(b, margin)


def clusters(parts: Sequence[Part], linked: Callable[[Part, Part], bool]) -> list[list[Part]]:
    links = np.zeros((len(parts), len(parts)), bool)
    for a, b in combinations(range(len(parts)), 2):
        links[a, b] = linked(parts[a], parts[b])
    groups, labels = connected_components(links, directed=False)
    return [
        [part for part, own in zip(parts, labels, strict=True) if own == label]
        for label in range(groups)
    ]


def with_bodies(judge: Judge, model: Model, reach: float) -> Model:
    """Parts within `reach` mm of each other are one body, unless the muons show two materials.

    Three or more of much the same density stand for a shape that none of them has. Each one's
    density then makes up for its own misfit, and says nothing of its material.
    """
    numbers = count()

    def alike(a: Part, b: Part) -> bool:
        return beside(a, b, reach) and 1 / _ALIKE < a.density / b.density < _ALIKE

    for group in clusters(model.found, alike):
        if len(group) > 2:
            body = moves.as_one_body(group, next(numbers))[0]
            model = judge.settle(model.replaced(group, body), body, CAREFUL)
    for first, second in combinations(range(len(model.parts)), 2):
        a, b = model.parts[first], model.parts[second]
        if not a.known and (a.body is None or a.body != b.body) and beside(a, b, reach):
            bodies = {a.body, b.body} - {None}
            members = [part for part in model.parts if part in (a, b) or part.body in bodies]
            united = judge.simplified(model, members, moves.as_one_body(members, next(numbers)))
            # They may have touched only through heights that one density no longer gives them.
            if beside(united.parts[first], united.parts[second], reach):
                model = united
    return model
