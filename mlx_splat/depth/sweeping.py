"""Rough points from posed photos alone, by sweeping each chosen pixel's depth against two other photos."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from mlx_splat.capture import View
from mlx_splat.depth.measured import MeasuredDepth
from mlx_splat.depth.pictures import Picture, pictures_of, spread
from mlx_splat.depth.stereo import Pair, partners
from mlx_splat.formats.clouds import PointCloud

_ANCHORS, _PARTNERS = 24, 2
_SWEEPERS = 4
_MOST_POINTS = 10_000
_BASELINE = 0.1
"""The best distance between two cameras, as a share of the distance to their subject."""
_GOOD_MATCH, _FEWEST_MATCHES = 0.6, 10


def swept_points(views: Sequence[View], distance: float, count: int, rng: np.random.Generator) -> PointCloud:
    """`distance` is a guess at how far away the subject is."""
    anchors = spread(views, _ANCHORS)
    others = {anchor: partners(anchor.camera, views, _BASELINE * distance)[:_PARTNERS] for anchor in anchors}
    needed = list(dict.fromkeys([*anchors, *(view for found in others.values() for view in found)]))
    pictures = dict(zip(needed, pictures_of(needed, MeasuredDepth(None)), strict=True))
    most = -(-min(count, _MOST_POINTS) // len(anchors))
    picks = {anchor: pictures[anchor].pick(pictures[anchor].counts, most, rng) for anchor in anchors}

    def sweep(anchor: View) -> np.ndarray:
        return _depths(pictures[anchor], [pictures[view] for view in others[anchor]], picks[anchor], distance)

    points, colors = [], []
    with ThreadPoolExecutor(_SWEEPERS) as pool:
        for (anchor, pixels), depths in zip(picks.items(), pool.map(sweep, anchors), strict=True):
            picture = pictures[anchor]
            points.append(picture.camera.unproject(pixels, depths * rng.uniform(0.99, 1.01, len(depths))))
            colors.append(picture.at(picture.colors, pixels))
    return PointCloud(np.concatenate(points)[:count], np.concatenate(colors)[:count])


def _depths(picture: Picture, others: list[Picture], pixels: np.ndarray, distance: float) -> np.ndarray:
    """What matches nothing goes far back. A splat behind a surface is soon gone, but one before it floats."""
    if others and len(pixels):
        pairs = [Pair(picture, other) for other in others]
        sweep = pairs[0].sweep
        matches = np.nan_to_num([pair.match(pixels, sweep) for pair in pairs]).mean(axis=0)
        depths, good = sweep[matches.argmax(axis=0), 0], matches.max(axis=0) > _GOOD_MATCH
        if good.sum() >= _FEWEST_MATCHES:
            return np.where(good, depths, np.percentile(depths[good], 85))
    return np.full(len(pixels), 1.5 * distance)
