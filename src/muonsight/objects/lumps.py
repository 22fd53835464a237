"""Small lumps of heavy metal: finding them, and how heavy one could be and still be missed.

Few muons cross such a lump, and each is changed too much for a score to describe. So each muon's
whole gain in likelihood is found, for a lump of one size at one height.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from numpy import float32 as f32

from muonsight.forward.shifts import CENTRAL, PENTAGON
from muonsight.forward.sums import even_sums, plus_even
from muonsight.objects.contests import MOST_FROM_ONE, price
from muonsight.objects.parts import Model, Part
from muonsight.objects.pools import Pool
from muonsight.objects.residuals import Excess, Grid, add_at_height, window_sums
from muonsight.objects.sample import Sample
from muonsight.physics.constants import HIGHLAND_KICK
from muonsight.physics.materials import material
from muonsight.physics.scale_mixture import NODES, WEIGHTS, octaves_of
from muonsight.physics.typical_matter import power_and_loss
from muonsight.scene.volume import Volume
from muonsight.tracking.curves import LANES

LUMP = "U"  # of all heavy metals, the fewest muons cross a kg of it
_CUBE = Part("box", np.zeros(3), np.eye(3), np.ones(3), 1.0, level=False)
_SIDES = 4 * 1.07 ** np.arange(90)  # mm
_MUONS_A_WINDOW = 100  # over which the coverage of a place is judged
_COVERED = 0.1  # a place counts if it gets this share of the muons that the best one does
_PLENTY = 700_000  # muons
SURE = 1.645  # standard deviations: 19 times in 20
_MUONS_FOR_GAINS, _LOSS = 128, f32(100)  # MeV, in a typical lump


def _coverage(model: Model, grid: Grid, sample: Sample) -> np.ndarray:
    """The count of muons, and the sum of their ln(thickness): (height, x, y, sum)."""
    matter, out = sample.solids_of(model), np.zeros((len(grid.heights), *grid.shape, 2))
    for chunk in sample.chunks():
        thickness = sample.sums(model, matter, chunk)[0]["zeroth"][:, 0]
        thickness += sample.blocks["thickness"][chunk]
        values = np.array([np.ones_like(thickness), np.log(thickness)])
        for level, height in enumerate(grid.heights):
            add_at_height(sample.routes[chunk], grid, height, values, out[level])
    return out


def smallest_sides(pool: Pool, model: Model, volume: Volume) -> np.ndarray:
    """For each place that is covered, the side of the smallest cube that would surely be found."""
    grid = Grid.over(volume, volume.size[2] / 2, -volume.size[2] / 2, volume.voxel)
    grid = grid._replace(heights=np.linspace(grid.heights[0], grid.heights[-1], 3))
    cells = pool.rerouted(None).sum_over(partial(_coverage, model, grid))
    side = int(np.ceil(np.sqrt(_MUONS_A_WINDOW / max(cells[..., 0].mean(), 1e-3))))
    window = min(side, 2 * grid.shape[0]), min(side, 2 * grid.shape[1])
    counts, sums = np.moveaxis(window_sums(cells, window), -1, 0)
    flux = counts / window_sums(np.ones(counts.shape), window) / grid.cell**2
    covered = (flux >= _COVERED * flux.max()) & (counts > 0.5)
    flux, thickness = flux[covered], np.exp(sums[covered] / counts[covered])

    ladder = np.geomspace(thickness.min(initial=1), thickness.max(initial=1e-4), 6)
    sides = [_sides_for(pool.few, flux, level) for level in ladder]
    rung = np.searchsorted(ladder, thickness).clip(max=len(ladder) - 1)
    return np.choose(rung, sides)


def _sides_for(sample: Sample, flux: np.ndarray, thickness: float) -> np.ndarray:
    """From the angle alone, which errs on the safe side, and a few of the run's own muons."""
    muons, octaves = sample.blocks[0], np.empty(NODES)
    octaves_of(sample.rig.mixture, np.median(muons["label"][:_MUONS_FOR_GAINS]), _LOSS, octaves)
    per_length, noise = HIGHLAND_KICK**2 * np.exp2(octaves), np.median(muons["noise_0"])
    squares = np.geomspace(1e-9, 10, 120)[:, None]

    def shares(lengths: np.ndarray) -> np.ndarray:
        """The chance of each squared angle: (thickness, angle)."""
        ratios = squares / (2 * (noise + per_length * lengths[:, None, None]))
        chances = (ratios * np.exp(-ratios)) @ WEIGHTS + 1e-30
        return chances / chances.sum(axis=1, keepdims=True)

    with_lump = shares(thickness + _SIDES / material(LUMP).radiation_length)
    gains = np.log(with_lump / shares(np.array([thickness]))).clip(-MOST_FROM_ONE, MOST_FROM_ONE)
    mean, square = (with_lump * gains).sum(axis=1), (with_lump * gains**2).sum(axis=1)
    # The n muons that make n × mean − sure × √(n × square) equal to the price.
    root = SURE * np.sqrt(square) + np.sqrt(SURE**2 * square + 4 * mean * price([_CUBE]))
    needed = np.minimum.accumulate((root / (2 * mean.clip(1e-12))) ** 2 / _SIDES**2)
    return np.r_[_SIDES, np.inf][np.searchsorted(-needed, -flux)]


def limit_kg(pool: Pool, model: Model, volume: Volume) -> float | None:
    """In the worst place that is covered. None if a lump as wide as the volume could be missed."""
    side = smallest_sides(pool, model, volume).max(initial=0)
    return (
        float(side**3 * material(LUMP).density / 1e6) if 0 < side < min(volume.size[:2]) else None
    )


def lumps(pool: Pool, model: Model, volume: Volume) -> Iterator[Excess]:
    """Places where a cube of about the smallest size that shows would gain, the best first."""
    sample, sides = pool.few, smallest_sides(pool, model, volume)
    side = float(np.quantile(sides, 0.75, method="lower")) if len(sides) else np.inf
    if side >= min(volume.size[:2]):
        return
    # Where muons abound, fewer find a larger cube, though none so large that `limit_kg` could fail.
    # A smaller one is then crossed by enough of all the muons to show among the `excesses`.
    stride = max(int(min(pool.view.count / _PLENTY, (sides.max() / side) ** 2)), 1)
    side *= stride**0.5
    grid = Grid.over(volume, volume.size[2] / 2, -volume.size[2] / 2, side / 4)
    cells = pool.sum_over(partial(_gains, model, grid, side), stride)
    width = max(round(side / grid.cell), 1)
    widths = sorted({max(round(width * factor), 1) for factor in (0.6, 1, 1.5)})
    gains = np.array([window_sums(cells, (each, each)) for each in widths])
    while (gain := gains.max()) > price([_CUBE]) / 2:
        size, level, *at = np.unravel_index(gains.argmax(), gains.shape)
        first = np.subtract(at, widths[size] // 2)
        across = grid.places(first + np.indices((widths[size],) * 2).reshape(2, -1).T)
        points = np.c_[across, np.full(len(across), grid.heights[level])]
        yield Excess(
            sample.placing(model)(points),
            grid.cell,
            widths[size] * grid.cell,
            side / material(LUMP).radiation_length,
            (2 * gain) ** 0.5,
            0.0,
            sample.placing(model),
        )
        in_x, in_y = (slice(max(cell - 2 * width, 0), cell + 2 * width + 1) for cell in at)
        gains[..., in_x, in_y] = 0


def _gains(model: Model, grid: Grid, side: float, sample: Sample) -> np.ndarray:
    """Summed by where the muons cross each height: (height, x, y)."""
    matter, out = sample.solids_of(model), np.zeros((len(grid.heights), *grid.shape, 1))
    sheets = [
        even_sums(*power_and_loss(material(LUMP)), z + side / 2, z - side / 2) for z in grid.heights
    ]
    for group in sample.grouped(model, PENTAGON):
        # The cost without the lump is over all shifts, or each grazing muon would ask for one.
        costs, muons = (
            group.costs(model).reshape(-1, LANES).astype(f32),
            replace(group, shifts=CENTRAL),
        )
        for chunk in muons.chunks():
            sums, chosen = muons.sums(model, matter, chunk)[0][:, 0], np.arange(len(costs))[chunk]
            for height, sheet, cells in zip(grid.heights, sheets, out, strict=True):
                gains = costs[chunk] - muons.judge(model, chosen, plus_even(sums, sheet))["cost"]
                gains = gains.clip(-MOST_FROM_ONE, MOST_FROM_ONE)
                add_at_height(muons.routes[chunk], grid, height, gains[None], cells)
    return out[..., 0]
