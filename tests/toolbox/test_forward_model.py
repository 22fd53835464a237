import numpy as np
import pytest
from scenes import box, rig

import muonsight

BLOCK = box("Fe", [120, 80, 120], [20, -40, 0])
SCENE = rig(BLOCK, voxel=40, size=(240, 240, 200))


@pytest.fixture(scope="module")
def hits():
    return muonsight.simulate(SCENE, muons=40_000)


@pytest.fixture(scope="module")
def model(hits):
    return muonsight.forward_model(hits, SCENE)


@pytest.fixture(scope="module")
def truth():
    return muonsight.true_image(SCENE)["density"].values


def test_the_true_image_is_the_likeliest(model, truth):
    rivals = [0.8 * truth, 1.25 * truth, *(np.roll(truth, 1, axis) for axis in range(3))]
    assert model.cost(truth) < min(map(model.cost, rivals)) - 10


def test_the_gradient_is_that_of_the_cost(model, truth):
    image, random = truth + 5, np.random.default_rng(0)
    for _ in range(3):
        step = random.uniform(-0.1, 0.3, model.shape)
        change = (model.cost(image + step) - model.cost(image - step)) / 2
        assert (model.gradient(image) * step).sum() == pytest.approx(change, rel=0.01)


def test_path_lengths_are_those_of_straight_muons(hits, model):
    table = muonsight.tracks(hits, SCENE)[model.muons]
    middle = table.select("mutea_x", "mutea_y").to_numpy()
    is_straight = (table["angle"] < 0.002).to_numpy() & (table["zenith"] < 0.3).to_numpy()
    chosen = is_straight & (abs(middle) < 50).all(axis=1)
    lengths = model.path_lengths()
    assert lengths.shape == (len(table), np.prod(model.shape))
    assert chosen.sum() > 50
    expected = 200 / np.cos(table["zenith"].to_numpy()[chosen])
    assert lengths.sum(axis=1)[chosen] == pytest.approx(expected, rel=0.002)


def test_muons_through_the_block_bend_more(hits, model, truth):
    table = muonsight.tracks(hits, SCENE)[model.muons]
    angles = table["angle"].to_numpy()
    crossed = model.path_lengths() @ truth.ravel() / 1000
    upright = crossed * np.cos(table["zenith"].to_numpy())
    assert np.quantile(upright, 0.99) == pytest.approx(120 / 17.57, rel=0.01)
    assert np.median(angles[crossed > 3]) > 5 * np.median(angles[crossed < 0.1])


def test_known_objects_are_allowed_for_and_added_back(hits):
    scene = SCENE | {"object": [BLOCK | {"known": True}]}
    model, truth = muonsight.forward_model(hits, scene), muonsight.true_image(scene)["density"]
    empty = np.zeros(model.shape)
    assert model.cost(empty) < model.cost(0.3 * truth.values) - 10
    assert model.as_image(empty)["density"].equals(truth)


def test_bending_paths_leaves_the_first_model_as_it_was(model, truth):
    before = model.cost(truth)
    assert model.through(truth).cost(truth) != before == model.cost(truth)


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (np.zeros((6, 6)), "shape"),
        (-np.ones((6, 6, 5)), "Clip"),
        (np.full((6, 6, 5), np.nan), "NaN"),
    ],
)
def test_a_wrong_image_is_refused(model, image, cause):
    with pytest.raises(muonsight.InputError, match=cause):
        model.cost(image)


def test_poses_see_the_same_image(truth):
    poses = [(0, 0, 0), (90, 0, 0)]
    scans = [muonsight.simulate(SCENE, muons=15_000, seed=n, pose=poses[n]) for n in range(2)]
    model = muonsight.forward_model(scans, SCENE, poses=poses)
    turned = model.muons >= 15_000
    angles = np.concatenate([muonsight.tracks(scan, SCENE)["angle"] for scan in scans])[model.muons]
    crossed = model.path_lengths() @ truth.ravel() / 1000
    assert np.median(angles[turned & (crossed > 3)]) > 5 * np.median(
        angles[turned & (crossed < 0.1)]
    )
    gains = model.muon_costs(truth[:, ::-1]) - model.muon_costs(truth)
    assert min(gains[turned].sum(), gains[~turned].sum()) > 100
