import pytest
from scenes import box, rig

from muonsight import InputError, builtin_scene, load_scene

LEAD = box("Pb", [50, 50, 50], name="sample")


@pytest.mark.parametrize(
    ("scene", "message"),
    [
        (
            rig(detector={"resolutoin": 1}),
            r"\[detector\]: unknown key 'resolutoin'. Did you mean 'resolution'",
        ),
        (rig(LEAD | {"material": "tungstn"}), r"'sample'.*Did you mean 'tungsten'"),
        (rig(LEAD | {"shape": "cube"}), "`shape` should be 'box', 'cylinder', 'sphere', 'tube'"),
        (rig(LEAD | {"shape": "sphere"}), "a sphere takes `radius`"),
        (rig(LEAD | {"size": [1, 2]}), "`size` has too few numbers"),
        (rig(LEAD | {"size": [1, 2, -3]}), "`size` should be greater than 0"),
        (rig(LEAD | {"center": [0, 0, float("nan")]}), "`center`"),
        (rig(LEAD | {"material": "unknown", "known": True}), "known object needs a material"),
        (rig(LEAD, LEAD), "two objects are named 'sample'"),
        (rig(size=[100, 100, 600]), "not between the upper and lower planes"),
        (rig(volume={"center": [900, 0, 0], "size": [90] * 3, "voxel": 10}), "outside the planes"),
        (rig(voxel=0.1), "past the limit"),
        (rig(detector={"planes": [450, 350, 250, -250]}), "two or more planes on each side"),
        (rig(detector={"momentum_edges": [2000, 1000]}), "must rise"),
        (rig(source={"kind": "beam"}), "a beam needs `momentum`"),
        (rig(source={"momentum": 5}), 'only for kind = "beam"'),
        (rig(LEAD | {"density": 7870}), r"`density` is in g/cm³.*For kg/m³, write 7.87"),
        (rig(detector={"density": 1032}), "`density` is in g/cm³"),
        (rig(detector={"pitch": 5000}), "`pitch` is in mm"),
        (rig(detector={"angular_resolution": 1}), "only for two planes"),
        (rig(object=LEAD), "double brackets"),
        ({}, "`detector` is missing"),
    ],
)
def test_a_mistake_gets_one_message(scene, message):
    with pytest.raises(InputError, match=message):
        load_scene(scene)


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    text = "[detector]\nplanes = [3, 2, -2, -3]\nsize = [10, 10]\n"
    (tmp_path / "s.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert load_scene(tmp_path / "s.toml").detector.planes == (3, 2, -2, -3)


def test_broken_toml_is_named_with_its_line(tmp_path):
    (tmp_path / "s.toml").write_text("[detector]\nplanes = [3, 2\nsize = 4")
    with pytest.raises(InputError, match=r"s.toml is not valid TOML.*line 3"):
        load_scene(tmp_path / "s.toml")


def test_without_a_volume_the_planes_part_at_the_widest_gap():
    scene = load_scene({"detector": {"planes": [-50, 400, -60, 500, 450], "size": [200, 200]}})
    assert [side.tolist() for side in scene.sides] == [[3, 4, 1], [0, 2]]
    assert scene.region.center == (0, 0, 175)


@pytest.mark.parametrize("name", ["canister", "cube", "demo", "drum", "sand", "slab", "zhong"])
def test_built_in_scenes_load(name):
    assert builtin_scene(name).objects
