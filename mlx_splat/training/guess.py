"""Start points for a capture that has none: in the visual hull of its alpha masks, or by stereo."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from mlx_splat.camera import Camera
from mlx_splat.capture import View
from mlx_splat.depth.pictures import spread
from mlx_splat.depth.sweeping import swept_points
from mlx_splat.formats.clouds import PointCloud

_VIEWS = 24
_NEAREST, _FARTHEST = 0.4, 1.8
"""Depths along the rays, as shares of the distance to what the cameras look at."""
_CARVING_ROUNDS = 4

Picture = tuple[Camera, np.ndarray]


def guess_points(views: Sequence[View], count: int, rng: np.random.Generator) -> PointCloud:
    distance = _subject_distance([view.camera for view in views])
    if views[0].load_photo().rgba[..., 3].min() == 0:
        with ThreadPoolExecutor() as pool:
            pictures = list(
                pool.map(lambda view: (view.camera, view.load_photo().rgba), spread(views, _VIEWS))
            )
        hull = _in_hull(pictures, distance, count, rng)
        if len(hull.points) > count / 10:
            return hull
    return swept_points(views, distance, count, rng)


def _subject_distance(cameras: Sequence[Camera]) -> float:
    """To where the cameras' axes pass closest, or the size of their path if they do not converge."""
    positions = np.array([camera.position for camera in cameras])
    positions -= np.median(positions, axis=0)
    forwards = np.array([camera.axes[:, 2] for camera in cameras])
    across = np.eye(3) - forwards[:, :, None] * forwards[:, None, :]
    focus = np.linalg.solve(
        across.mean(axis=0) + 1e-3 * np.eye(3), (across @ positions[..., None]).mean(axis=0)
    )
    ahead = np.median(np.sum((focus.T - positions) * forwards, axis=1))
    path = np.percentile(np.linalg.norm(positions, axis=1), 90)
    return float(ahead if ahead > 0.5 * path else 2 * path) or 1.0


def _along_rays(pictures: list[Picture], distance: float, count: int, rng: np.random.Generator) -> np.ndarray:
    points = []
    for camera, _ in pictures:
        pixels = rng.uniform(0, (camera.width, camera.height), (-(-count // len(pictures)), 2))
        points.append(camera.unproject(pixels, distance * rng.uniform(_NEAREST, _FARTHEST, len(pixels))))
    return np.concatenate(points)


def _in_hull(pictures: list[Picture], distance: float, count: int, rng: np.random.Generator) -> PointCloud:
    """Carve random points, then more of them near the survivors."""
    hull = _carved(_along_rays(pictures, distance, 100_000, rng), pictures)
    for round_ in range(_CARVING_ROUNDS):
        if not 0 < len(hull.points) < count:
            break
        tries = rng.choice(hull.points, 2 * count) + rng.normal(
            0, 0.03 * distance / 2**round_, (2 * count, 3)
        )
        hull = _carved(np.concatenate([hull.points, tries]), pictures)
    keep = rng.permutation(len(hull.points))[:count]
    return PointCloud(hull.points[keep], None if hull.colors is None else hull.colors[keep])


def _carved(points: np.ndarray, pictures: list[Picture]) -> PointCloud:
    """The points that no picture shows as transparent and that most have in frame, in their mean colour."""
    totals = np.zeros((len(points), 4), np.float32)
    for camera, rgba in pictures:
        found, pixels, _ = camera.find(points)
        shown, kept = np.zeros((len(points), 4), np.uint8), np.ones(len(points), bool)
        shown[found] = rgba[pixels[:, 1].astype(int), pixels[:, 0].astype(int)]
        kept[found] = shown[found, 3] > 0
        shown[found, 3] = 1
        points, totals = points[kept], totals[kept] + shown[kept]
    # What few pictures have in frame, few could carve.
    agreed = totals[:, 3] >= max(0.8 * totals[:, 3].max(initial=0), len(pictures) / 3)
    return PointCloud(points[agreed], (totals[agreed, :3] / totals[agreed, 3:]).astype(np.uint8))
