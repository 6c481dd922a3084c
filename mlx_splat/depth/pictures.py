"""Small copies of a few photos with their measured depth, for all that happens before training."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL import Image

from mlx_splat.camera import Camera
from mlx_splat.capture import Photo, View
from mlx_splat.depth.measured import MeasuredDepth

_PIXELS = 40_000
_LOADERS = 4


@dataclass(frozen=True, eq=False)
class Picture:
    camera: Camera
    colors: np.ndarray
    """(H, W, 3) uint8."""
    counts: np.ndarray
    """(H, W) bool: neither masked nor transparent."""
    depth: np.ndarray

    @cached_property
    def grey(self) -> np.ndarray:
        """(H, W) float32, and NaN where a pixel does not count."""
        return np.where(self.counts, self.colors.mean(axis=2, dtype=np.float32), np.nan)

    def at(self, image: np.ndarray, pixels: np.ndarray) -> np.ndarray:
        return image[pixels[:, 1].astype(int), pixels[:, 0].astype(int)]

    def pick(self, among: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
        """(N, 2) centres of random pixels of a boolean image."""
        found = np.argwhere(among)[:, ::-1] + 0.5
        return rng.choice(found, min(most, len(found)), replace=False)


def pictures_of(views: Sequence[View], source: MeasuredDepth) -> Iterator[Picture]:
    def load(view: View) -> Picture:
        photo = view.load_photo()
        shrink = max(np.sqrt(view.camera.width * view.camera.height / _PIXELS), 1)
        size = max(round(view.camera.width / shrink), 1), max(round(view.camera.height / shrink), 1)
        rgba = np.asarray(Image.fromarray(photo.rgba).resize(size, Image.Resampling.BOX))
        counts = rgba[..., 3] > 127
        if photo.mask is not None:
            counts &= np.asarray(Image.fromarray(photo.mask).resize(size, Image.Resampling.NEAREST))
        return Picture(
            view.camera.resized(*size), rgba[..., :3], counts, source.load(view, Photo(rgba, counts))
        )

    with ThreadPoolExecutor(_LOADERS) as pool:
        yield from pool.map(load, views)


def spread(views: Sequence[View], most: int) -> list[View]:
    return [
        views[index] for index in np.linspace(0, len(views) - 1, min(most, len(views))).round().astype(int)
    ]
