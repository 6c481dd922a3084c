"""Start points from what was measured."""

from collections.abc import Sequence

import numpy as np

from mlx_splat.capture import View
from mlx_splat.depth.measured import MeasuredDepth, patches_of
from mlx_splat.depth.patches import first_slots
from mlx_splat.depth.pictures import Picture, pictures_of, spread
from mlx_splat.depth.stereo import pairs_of
from mlx_splat.formats.clouds import PointCloud

_VIEWS, _PAIRS = 100, 24
_SURPLUS = 4
"""Depth maps overlap, so they give this many times the points that thinning will leave."""
_SAME_SURFACE = 1.05
_MATCH = 0.7
_HOLE = 21
"""In a picture's pixels. Narrower gaps between measurements are part of a measured surface."""
_GREY = 128


def thinned(cloud: PointCloud, views: Sequence[View], most: int) -> PointCloud:
    """At most `most` points, evenly spaced as the nearest camera sees them, however dense the scan was."""
    from scipy.spatial import KDTree

    if len(cloud.points) <= most:
        return cloud
    patches = patches_of(cloud)
    positions = np.array([view.camera.position for view in views]) - patches.origin
    distances = KDTree(positions).query(patches.centers)[0] + patches.radii
    fine, coarse = 1e-9, 1e3  # Bounds on the angle between points.
    for _ in range(32):
        angle = np.sqrt(fine * coarse)
        fine, coarse = (angle, coarse) if patches.counts_at(angle * distances).sum() > most else (fine, angle)
    counts = patches.counts_at(coarse * distances)
    counts[0] = max(counts[0], not counts.any())  # Coincident points have no spacing.
    keep = np.unique(patches.rows[first_slots(counts)])
    return PointCloud(cloud.points[keep], None if cloud.colors is None else cloud.colors[keep])


def from_depth_maps(views: Sequence[View], count: int, rng: np.random.Generator) -> PointCloud | None:
    chosen = spread([view for view in views if view.has_depth], _VIEWS)
    points, colors = [], []
    for picture in pictures_of(chosen, MeasuredDepth(None)):
        pixels = picture.pick(picture.depth > 0, _SURPLUS * count // len(chosen) + 1, rng)
        points.append(picture.camera.unproject(pixels, picture.at(picture.depth, pixels)))
        colors.append(picture.at(picture.colors, pixels))
    if not sum(map(len, points)):
        return None
    return thinned(PointCloud(np.concatenate(points), np.concatenate(colors)), views, count)


def colored(points: np.ndarray, views: Sequence[View], source: MeasuredDepth) -> np.ndarray:
    """(N, 3) uint8: each point's colour from the nearest photo in which nothing hides it."""
    from scipy.ndimage import maximum_filter

    colors, nearest = np.full(points.shape, _GREY, np.uint8), np.full(len(points), np.inf)
    for picture in pictures_of(spread(views, _VIEWS), source):
        found, pixels, depths = picture.camera.find(points)
        # On a slanted surface, the far side of a pixel lies deeper than its centre.
        surface = picture.at(np.where(picture.depth > 0, maximum_filter(picture.depth, 3), 0), pixels)
        best = (depths < _SAME_SURFACE * surface) & (depths < nearest[found])
        colors[found[best]], nearest[found[best]] = picture.at(picture.colors, pixels[best]), depths[best]
    return colors


def unmeasured(
    views: Sequence[View], source: MeasuredDepth, count: int, rng: np.random.Generator
) -> PointCloud:
    """Points for what the photos show and the sensor missed, such as roofs and sky, placed by stereo.

    Without them, splats on measured surfaces stretch to paint it. There are `count` if it missed everything.
    """
    from scipy.ndimage import grey_closing

    points, colors = [np.zeros((0, 3))], [np.zeros((0, 3), np.uint8)]
    pairs = pairs_of(spread(views, _PAIRS), views, source)
    for pair in pairs:
        picture = pair.picture
        missed = picture.counts & (grey_closing(picture.depth, _HOLE) == 0)
        pixels = picture.pick(missed, int(count / len(pairs) * missed.mean()), rng)
        if not len(pixels):
            continue
        swept = np.nan_to_num(pair.match(pixels, pair.sweep))
        # What matches nowhere goes far away, where it can hide nothing.
        far = max(pair.sweep.max(), picture.depth.max())
        depths = np.where(swept.max(axis=0) > _MATCH, pair.sweep[swept.argmax(axis=0), 0], far)
        points.append(picture.camera.unproject(pixels, depths))
        colors.append(picture.at(picture.colors, pixels))
    placed = np.concatenate(points)
    kept = ~_in_free_space(placed, [pair.picture for pair in pairs])
    return PointCloud(placed[kept], np.concatenate(colors)[kept])


def _in_free_space(points: np.ndarray, pictures: list[Picture]) -> np.ndarray:
    """False matches, which would float in the way: before a measured surface, or nearer than all of them."""
    from scipy.ndimage import minimum_filter

    free = np.zeros(len(points), bool)
    for picture in pictures:
        found, pixels, depths = picture.camera.find(points)
        measured = np.where(picture.depth > 0, picture.depth, np.inf)
        surface = np.nan_to_num(picture.at(minimum_filter(measured, 5), pixels), posinf=measured.min())
        free[found[_SAME_SURFACE * depths < surface]] = True
    return free
