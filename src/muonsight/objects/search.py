"""From rough parts to the model that the muons ask for, one move at a time."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from heapq import merge
from itertools import combinations, islice

import numpy as np

from muonsight.objects import moves
from muonsight.objects.bodies import beside, clusters, with_bodies
from muonsight.objects.contests import CAREFUL, ROUGH, Effort, Judge, price
from muonsight.objects.lumps import lumps
from muonsight.objects.parts import Model, Part
from muonsight.objects.pools import Pool
from muonsight.objects.residuals import Excess, excesses
from muonsight.runtime.feedback import report_progress
from muonsight.scene.volume import Volume

MOST_PARTS = 48
_MOST_ROUNDS, _MOST_TRIES = 8, 8  # the tries are proposals in one round
_NEARLY_ALL = 0.9
_TOUCHING = 3.0  # mm, besides what the paths leave in doubt
_MOST_WORK = 5e8  # see `Judge.spending`; a drum takes about a quarter of it
_SOFT_EDGE = 4  # times the blur of a path
_ALIKE = 1.5  # a ratio of densities
_LARGE = 40  # voxels


@dataclass
class Search:
    judge: Judge
    volume: Volume
    model: Model
    complete: bool = False  # whether it ended because the muons asked for nothing more
    left: Excess | None = None  # the strongest excess that it could do nothing with
    _tried: dict[Hashable, list[Sequence[Part]]] = field(default_factory=dict)

    def run(self, rough: Sequence[Part]) -> None:
        """Rough parts wait if they may be flaws in the image of a larger one, or of a plane."""
        voxel, main = self.volume.voxel, self.judge.muons.main
        rough = [part for part in rough if not (part.wall and self.judge.muons.parallel)]
        waiting = [
            part
            for part in rough
            if (part.volume < _LARGE * voxel**3 and part is not rough[0])
            or abs(np.subtract(main.gap, main.seen(part).center[2])).min() < 2 * voxel
            or any(_along_wall(part, other, 3 * voxel) for other in rough)
        ]
        self.model = self.model.swapped((), (part for part in rough if part not in waiting))
        self._weigh()
        self._settle(ROUGH)
        for done in range(_MOST_ROUNDS):
            report_progress("Fitting solids", done, _MOST_ROUNDS)
            self._prune()
            self._each(self._dissolve)
            self._each(self._absorb)
            self._join()
            self._each(self._reshape)
            self._each(self._round_off)
            self._each(self._line)
            self._each(self._find_ends)
            self._free_poses()
            self._settle(CAREFUL)
            self._each(self._reshape)
            before = self.model
            self._each(self._dissolve)
            self._each(self._empty_or_fill)
            while waiting:
                self._offer(waiting.pop(0))
            if self.model is before:
                proposals = list(islice(self._proposals(excesses), _MOST_TRIES))
                self._extend(proposals)
                self.left = proposals[0] if proposals and self.model is before else None
            if self.model is before:
                self._extend(self._proposals(lumps))
            if self.model is before:
                self.complete = len(self.model.found) < MOST_PARTS and not self._exhausted
                break
        self._prune()
        self._each(self._absorb)
        self._each(self._blend)
        self._each(self._withdraw)
        self._each(self._find_ends)
        if self.model.poses:
            self.model = self.judge.with_needed_poses(self.model)
        reach = _TOUCHING + _SOFT_EDGE * self.judge.muons.main.blur
        self.model = with_bodies(self.judge, self.model, reach)
        report_progress("Fitting solids", 1, 1)

    @property
    def _exhausted(self) -> bool:
        return sum(self.judge.spending) > _MOST_WORK

    def _settle(self, effort: Effort) -> None:
        self.model = self.judge.settle(self.model, self.model.parts, effort, whole=True).swapped(())
        self.model = self.judge.refit_sites(self.model)
        self.judge.muons = self.judge.muons.rerouted(self.model)

    def _free_poses(self) -> None:
        """Not at the start, when they would turn to make up for the parts' rough shapes."""
        count = max(pool.few.pose for pool in self.judge.muons.views)
        self.model = replace(self.model, poses=self.model.poses or ((0.0,) * 6,) * count)

    def _proposals(
        self, find: Callable[[Pool, Model, Volume], Iterator[Excess]]
    ) -> Iterator[Excess]:
        """Those of all views, the most significant first."""
        pairs = zip(self.judge.muons.views, self.judge.sites, strict=True)
        found = (find(pool, self.model, site.stated.region) for pool, site in pairs)
        return merge(*found, key=lambda excess: -excess.significance)

    def _each(self, move: Callable[[Part], None]) -> None:
        for part in self.model.found:
            if part in self.model.parts:
                move(part)

    def _try(self, name: str, old: Sequence[Part], options: moves.Options) -> list[Part] | None:
        """Make a move if it wins, and return its parts. No move is tried twice."""
        if not options or self._exhausted or not self._is_new(name, old or options[0]):
            return None
        if len(options[0]) > len(old) and len(self.model.found) >= MOST_PARTS:
            return None
        outcome = self.judge.contest(self.model, old, options)
        if not outcome or outcome.lead <= 0 or any(map(self._swallows_plane, outcome.parts)):
            return None
        self.model = outcome.model
        return outcome.parts

    def _is_new(self, name: str, parts: Sequence[Part]) -> bool:
        """Whether a move is yet to be tried on parts of these shapes, in about these places."""
        tried = self._tried.setdefault((name, *(part.shape for part in parts)), [])
        if any(not any(map(self._moved, earlier, parts)) for earlier in tried):
            return False
        tried.append(parts)
        return True

    def _moved(self, before: Part, after: Part) -> bool:
        return bool(abs(after.bounds - before.bounds).max() > self.volume.voxel)

    def _weigh(self) -> list[tuple[float, Part]]:
        leads = []
        for part in self.model.found:
            weighed, lead = self.judge.weighed(self.model, part)
            self.model = self.model.swapped([part], [weighed])
            leads.append((lead, weighed))
        return leads

    def _prune(self) -> None:
        """Drop the parts that do not pay their price. Of two that do one job, one is left."""
        for part in self.model.found:
            if part.density < part.fill and part.wall < _SOFT_EDGE * self.judge.muons.main.blur:
                # A faint, thin skin is only the blur of the edge beneath it.
                bare = replace(part.layers[-1], half_size=part.half_size - np.divide(part.walls, 2))
                self.model = self.judge.settle(self.model.replaced([part], [bare]), [bare], CAREFUL)
        for lead, part in sorted(self._weigh(), key=lambda pair: pair[0]):
            if lead < 0 and self.judge.weighed(self.model, part, CAREFUL)[1] < 0:
                self.model = self.model.swapped([part])

    def _dissolve(self, part: Part) -> None:
        """A part that nearly every muon crosses may be the rig's own matter."""
        muons = self.judge.muons
        if muons.passing(part) > _NEARLY_ALL * muons.count:
            is_in_plane = self._pierces_plane(part) or self._swallows_plane(part)
            if is_in_plane or self._is_new("dissolve", [part]):
                # A halo goes alone, and leaves what it surrounds.
                layers = [*map(replace, part.layers)] if part.fill > part.density else [part]
                apart = self.model.swapped([part], layers)
                without = self.judge.dissolved(apart, layers[0], is_in_plane)
                self.model = self.model if without is apart else without

    def _pierces_plane(self, part: Part) -> bool:
        main = self.judge.muons.main
        (x, y, z), (top, bottom) = main.seen(part).surface.T, main.gap
        _, low_x, low_y, high_x, high_y = main.rig.last_plane
        over = (low_x < x) & (x < high_x) & (low_y < y) & (y < high_y)
        return bool((over & ((z > top) | (z < bottom))).any())

    def _swallows_plane(self, part: Part) -> bool:
        """No object can, though a huge one may mimic a table, a roof and a wall together."""
        main = self.judge.muons.main
        heights = np.add(main.gap, np.multiply((3, -3), self.volume.voxel))
        return bool(main.seen(part).contains(np.outer(heights, [0, 0, 1])).any())

    def _absorb(self, part: Part) -> None:
        """A part that replaces matter may be a patch for a flaw in the fit of its host."""
        for host in self.model.found[: self.model.found.index(part)]:
            if np.mean(Model((host,)).density_at(part.points) > 0) > 0.25:
                self._try("absorb", [host, part], moves.absorbed(host, part))
                return

    def _blend(self, part: Part) -> None:
        """A wall much like its fill may be a patch too."""
        if part.fill and part.density and 1 / _ALIKE < part.fill / part.density < _ALIKE:
            self.model = self.judge.simplified(self.model, [part], moves.unlined(part))

    def _withdraw(self, part: Part) -> None:
        """A fit can be caught with a part in a lid, whose missing matter it then makes up."""
        for host in self.model.found[: self.model.found.index(part)]:
            room = host.layers[-1]
            if host.wall and room.contains(part.center[None])[0]:
                options = moves.withdrawn(part, room, self.volume.voxel)
                self.model = self.judge.simplified(self.model, [part], options)
                return

    def _join(self) -> None:
        for group in clusters(self.model.found, self._beside):
            if len(group) > 2 and self._try("join", group, moves.joined(group, self.volume.voxel)):
                continue
            pairs = list(combinations(group, 2))
            while pairs:
                pair = pairs.pop(0)
                if self._beside(*pair) and (
                    new := self._try("join", pair, moves.joined(pair, self.volume.voxel))
                ):
                    group = [*new, *(part for part in group if part not in pair)]
                    pairs = list(combinations(group, 2))

    def _beside(self, a: Part, b: Part) -> bool:
        return beside(a, b, self.volume.voxel)

    def _reshape(self, part: Part) -> None:
        """A better fit of one shape is a better start for the others."""
        if any(other.known and not self._moved(other, part) for other in self.model.parts):
            return  # it has the shape of the known object that it replaces
        for _ in range(3):
            won = self._try("reshape", [part], moves.reshaped(part))
            if not won or (won[0].kind == part.kind and not self._moved(part, won[0])):
                return
            (part,) = won

    def _round_off(self, part: Part) -> None:
        """A bar's height is loose, and a fit can be caught with it too tall and too light."""
        if part.shape == "box" and not part.wall:
            host = float(np.median(self.model.swapped([part]).density_at(part.points)))
            self._try("round", [part], moves.rods(part, host, self.volume.voxel / 2))

    def _find_ends(self, part: Part) -> None:
        """Few muons cross the end of a bar. A fit is caught in their noise, so try every length."""
        width, length = 2 * np.sort(part.half_size)[1:]
        if length < moves.SLENDER * width:
            return
        for side in (-1, 1):
            end = part.center + side * length / 2 * part.axes[part.half_size.argmax()]
            # No muon says where it ends beyond the volume, so look where it leaves that.
            beyond = np.clip((abs(end) - np.divide(self.volume.size, 2)).max(), 0, length / 2)
            gains = np.linspace(-0.1, 0.3, 41) * length - beyond
            options = [moves.lengthened(part, side, gain) for gain in gains]
            stretch = moves.lengthened(options[-1], -side, -length - gains[0])
            chances = self.judge.likeliest(self.model, part, options, stretch)
            best = moves.lengthened(part, side, float(chances @ gains))
            self.model, part = self.model.replaced([part], [best]), best
            length = 2 * part.half_size.max()

    def _line(self, part: Part) -> None:
        voxel, solid_only = self.volume.voxel, self.judge.muons.parallel
        if not part.wall:
            if part.density and part.half_size.min() > 2 * voxel and not solid_only:
                self._try("line", [part], moves.lined(part))
            return
        tries = {"unline": moves.unlined}
        if len(part.walls) == 1 and part.shape != "sphere":
            tries["uneven"] = moves.unevenly_lined
        if part.wall > voxel:
            tries["free"] = moves.freed
        any(self._try(name, [part], move(part)) for name, move in tries.items())

    def _empty_or_fill(self, part: Part) -> None:
        inner = part.layers[-1]
        around = (
            part.density
            if part.wall
            else float(self.model.swapped([part]).density_at(part.points).mean())
        )
        if 0 < inner.density < around / 2:
            self._try("empty", [part], moves.emptied(part))
        elif not inner.density and around and (not part.wall or part.wall > self.volume.voxel):
            self._try("fill", [part], moves.filled(part, around))

    def _offer(self, part: Part) -> None:
        weighed, lead = self.judge.weighed(self.model.swapped((), [part]), part)
        if lead > -price([part]) / 2:
            self._try("add", [], [[weighed]])

    def _is_missing(self, excess: Excess) -> bool:
        """Take a whole known object away, if that gains as it stands."""
        for (void,) in moves.missing(self.model, excess):
            weighed, lead = self.judge.weighed(self.model.swapped((), [void]), void)
            if lead > excess.significance**2 / 4 and self._is_new("missing", [void]):
                self.model = self.model.swapped((), [weighed])
                return True
        return False

    def _extend(self, proposals: Iterable[Excess]) -> None:
        """Where an excess meets a part's surface, that may be two parts in truth."""
        for excess in islice(proposals, _MOST_TRIES):
            if self._is_missing(excess):
                continue
            options = moves.added(self.model, excess)
            guess = options[0][0]
            hosts = [
                part for part in self.model.found if not part.wall and self._beside(guess, part)
            ]
            if not any(self._try("split", [host], moves.split(host)) for host in hosts[:1]):
                self._try("add", [], options)


def _along_wall(part: Part, other: Part, reach: float) -> bool:
    if not other.wall or part.wall:
        return False
    return bool(
        (other.contains(part.points, reach) & ~other.contains(part.points, -reach)).mean() > 0.5
    )
