"""Which view each step trains on, with its photo ready in time and in bounded memory."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache

import mlx.core as mx
import numpy as np
import psutil

from mlx_splat.camera import Camera
from mlx_splat.capture import Photo, View
from mlx_splat.config import Config
from mlx_splat.depth import MeasuredDepth
from mlx_splat.training.chance import generator
from mlx_splat.training.depth_loss import DepthTarget
from mlx_splat.training.image_loss import Target

_LOADERS = 4
_STEPS_AHEAD = 8
_CACHE_BYTES = 2 << 30
_SMALLEST_SIDE = 100
"""A stride leaves at least this many pixels on a photo's shorter side."""


@dataclass(frozen=True)
class Sample:
    index: int
    camera: Camera
    target: Target
    depth: DepthTarget | None

    @property
    def nbytes(self) -> int:
        arrays = self.target.photo, self.target.mask, self.depth.depth if self.depth else None
        return sum(array.nbytes for array in arrays if array is not None)

    def strided(self, stride: int, left: int, top: int) -> "Sample":
        """Some of the photo's own pixels. Averaging them would teach the splats a blurrier scene."""

        def cut(image: mx.array | None) -> np.ndarray | None:
            return None if image is None else np.asarray(image)[top::stride, left::stride]

        rgba = np.asarray(self.target.photo)[top::stride, left::stride].copy()[..., None].view(np.uint8)
        return Sample(
            self.index,
            self.camera.strided(stride, left, top),
            Target.from_pixels(rgba, cut(self.target.mask)),
            DepthTarget.from_map(cut(self.depth.depth if self.depth else None)),
        )


class Feed:
    def __init__(self, views: Sequence[View], config: Config, depth: MeasuredDepth | None = None) -> None:
        self._views, self._config, self._depth = views, config, depth
        self._pool = ThreadPoolExecutor(_LOADERS)
        self._loading: dict[int, Future[tuple[Photo, np.ndarray | None]]] = {}
        self._cache: dict[int, Sample] = {}
        self._room = min(psutil.virtual_memory().total // 8, _CACHE_BYTES)

    def sample(self, step: int) -> Sample:
        for index in map(self._view_at, range(step, min(step + _STEPS_AHEAD, self._config.steps) + 1)):
            if index not in self._loading and index not in self._cache:
                self._loading[index] = self._pool.submit(self._load, self._views[index])
        whole, schedule = self._whole(self._view_at(step)), self._config.schedule
        stride = 4 if step <= schedule.quarter_size_stop else 2 if step <= schedule.half_size_stop else 1
        stride = min(stride, min(whole.camera.width, whole.camera.height) // _SMALLEST_SIDE)
        if stride <= 1:
            return whole
        # Round by round, a view's offset walks along diagonals, and so reaches every pixel.
        visit = (step - 1) // len(self._views) + whole.index
        return whole.strided(stride, *divmod(visit * (stride + 1) % stride**2, stride))

    def _whole(self, index: int) -> Sample:
        if index in self._cache:
            return self._cache[index]
        photo, depth = self._loading.pop(index).result()
        target = Target.from_pixels(photo.rgba, photo.mask)
        sample = Sample(index, self._views[index].camera, target, DepthTarget.from_map(depth))
        # Views come round in turn, so evicting the oldest would miss every time. What is in stays in.
        if sample.nbytes <= self._room:
            self._cache[index] = sample
            self._room -= sample.nbytes
        return sample

    def _load(self, view: View) -> tuple[Photo, np.ndarray | None]:
        """Runs on a loader's thread, and so stays in NumPy."""
        photo = view.load_photo()
        return photo, self._depth.load(view, photo) if self._depth else None

    def _view_at(self, step: int) -> int:
        epoch, turn = divmod(step - 1, len(self._views))
        return int(_order(self._config.seed, epoch, len(self._views))[turn])


@lru_cache(maxsize=2)
def _order(seed: int, epoch: int, views: int) -> np.ndarray:
    return generator(seed, "views", epoch).permutation(views)
