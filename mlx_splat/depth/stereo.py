"""What two photos say about depth: how well a window of one matches the other, at each of several depths."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mlx_splat.camera import Camera
from mlx_splat.capture import View
from mlx_splat.depth.measured import MeasuredDepth
from mlx_splat.depth.pictures import Picture, pictures_of, spread

_WINDOW = 1.5 * (np.indices((5, 5)).reshape(2, -1).T - 2)
_NOISE = 2.0
"""In grey levels. A window that varies less matches nothing."""
_CANDIDATES, _KEYFRAMES = 5, 300
_BASELINE = 0.08
"""The best distance between a pair of cameras, as a share of the depth."""
_SWEEP = np.linspace(0.003, 0.4, 32)
"""Baseline over depth."""


@dataclass(frozen=True)
class Pair:
    picture: Picture
    other: Picture

    @property
    def sweep(self) -> np.ndarray:
        """(K, 1) depths, from far to near, evenly spaced in parallax."""
        return np.linalg.norm(self.picture.camera.position - self.other.camera.position) / _SWEEP[:, None]

    def match(self, pixels: np.ndarray, depths: np.ndarray) -> np.ndarray:
        """(K, N) correlations for (N, 2) pixels at (K, N or 1) depths. NaN outside the other picture."""
        camera, other = self.picture.camera, self.other.camera
        windows = (pixels[:, None] + _WINDOW).reshape(-1, 2)
        rays = (camera.unproject(windows, np.ones(len(windows))) - camera.position) @ other.axes
        start = (camera.position - other.position) @ other.axes
        x, y, z = (
            np.float32(start[axis]) + depths[..., None].astype(np.float32) * ray.reshape(len(pixels), -1)
            for axis, ray in enumerate(rays.T.astype(np.float32))
        )
        z = np.where(z > 0, z, np.nan)
        here = _normalised(self.picture, *windows.T.reshape(2, len(pixels), -1))
        there = _normalised(self.other, x / z * other.fx + other.cx, y / z * other.fy + other.cy)
        return np.mean(here * there, axis=-1)


def pairs_of(anchors: Sequence[View], views: Sequence[View], source: MeasuredDepth) -> list[Pair]:
    """Each anchor with one of `views` that is near it and faces the same way, if there is one."""
    pictures, others = [], []
    for picture in pictures_of(anchors, source):
        if picture.depth.any():
            baseline = _BASELINE * np.median(picture.depth[picture.depth > 0])
            if found := partners(picture.camera, views, baseline, nearest=_CANDIDATES):
                pictures.append(picture)
                others.append(found[0])
    return list(map(Pair, pictures, pictures_of(others, MeasuredDepth(None))))


def partners(camera: Camera, views: Sequence[View], baseline: float, nearest: int = _KEYFRAMES) -> list[View]:
    """The `nearest` views that face as `camera` does, in order of how close to `baseline` away they are."""
    views = spread(views, _KEYFRAMES)  # A video's next frames are too close.
    poses = np.array([view.camera.camera_to_world[:3] for view in views])
    distances = np.linalg.norm(poses[..., 3] - camera.position, axis=1)
    alike = np.flatnonzero((poses[..., 2] @ camera.axes[:, 2] > 0.8) & (distances > 0))
    alike = alike[np.argsort(distances[alike], kind="stable")[:nearest]]
    return [
        views[index] for index in alike[np.argsort(abs(np.log(distances[alike] / baseline)), kind="stable")]
    ]


def _normalised(picture: Picture, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Grey windows with their mean and contrast taken out, so that exposure does not matter."""
    from scipy.ndimage import map_coordinates

    values = map_coordinates(
        picture.grey, np.fmax([y - 0.5, x - 0.5], -1), order=1, cval=np.nan
    )  # NaN is outside.
    values -= values.mean(axis=-1, keepdims=True)
    return values / np.sqrt(np.mean(values**2, axis=-1, keepdims=True) + _NOISE**2)
