"""Refining the poses of a scan. An image is too soft for that, so solids are fitted."""

from muonsight.imaging.map.method import fit_map
from muonsight.imaging.result import Settings
from muonsight.objects.inventory import take_inventory
from muonsight.objects.naming import COMMON_MATERIALS
from muonsight.rig.views import Views
from muonsight.tracking.momentum import scale_error

_MUONS = 200_000  # of each view


def refine_poses(scan: Views) -> None:
    if len(scan.poses) > 1:
        scene, fitted = scan.scene, fit_map(scan, Settings(), _MUONS)
        error = scale_error(scene, scan.momentum, scene.detector.momentum_edges)
        scan.correct_poses(take_inventory(fitted, scene, COMMON_MATERIALS, error, scan).motions)
