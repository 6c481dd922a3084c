"""The pinhole camera that everything past the readers works with."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True, eq=False)
class Camera:
    """OpenCV axes (x right, y down, z forward). The top-left pixel's centre is at (0.5, 0.5)."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    camera_to_world: np.ndarray = field(default_factory=lambda: np.eye(4))
    """(4, 4) float64, rigid."""
    stride: int = 1
    """Over 1, the pixels are samples of a larger image, this far apart."""

    @property
    def position(self) -> np.ndarray:
        return self.camera_to_world[:3, 3]

    @property
    def axes(self) -> np.ndarray:
        """(3, 3): the columns are right, down and forward in the world."""
        return self.camera_to_world[:3, :3]

    def resized(self, width: int, height: int) -> "Camera":
        """The same field of view on another grid of pixels."""
        x, y = width / self.width, height / self.height
        return Camera(width, height, self.fx * x, self.fy * y, self.cx * x, self.cy * y, self.camera_to_world)

    def strided(self, stride: int, left: int, top: int) -> "Camera":
        """The camera that renders `image[top::stride, left::stride]` of this one's image."""
        return Camera(
            len(range(left, self.width, stride)),
            len(range(top, self.height, stride)),
            self.fx / stride,
            self.fy / stride,
            (self.cx - left - 0.5) / stride + 0.5,
            (self.cy - top - 0.5) / stride + 0.5,
            self.camera_to_world,
            self.stride * stride,
        )

    def looking_at(self, target: ArrayLike, *, position: ArrayLike, up: ArrayLike) -> "Camera":
        forward = np.subtract(target, position)
        right = np.cross(forward, np.asarray(up))
        axes = np.stack([right, np.cross(forward, right), forward], axis=1)
        pose = np.eye(4)
        pose[:3, :3], pose[:3, 3] = axes / np.linalg.norm(axes, axis=0), position
        return replace(self, camera_to_world=pose)

    def project(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """World points (N, 3) to pixel coordinates (N, 2) and camera z (N,), which is negative behind."""
        local = (points - self.position) @ self.axes
        with np.errstate(divide="ignore", invalid="ignore"):
            return local[:, :2] / local[:, 2:] * (self.fx, self.fy) + (self.cx, self.cy), local[:, 2]

    def find(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The indices, pixels and depths of the world points that are in the frame."""
        pixels, depths = self.project(points)
        x, y = pixels.T
        found = np.flatnonzero((depths > 0) & (x >= 0) & (x < self.width) & (y >= 0) & (y < self.height))
        return found, pixels[found], depths[found]

    def unproject(self, pixels: np.ndarray, depths: np.ndarray) -> np.ndarray:
        """The inverse of `project`."""
        plane = (pixels - (self.cx, self.cy)) / (self.fx, self.fy)
        return np.column_stack([plane * depths[:, None], depths]) @ self.axes.T + self.position
