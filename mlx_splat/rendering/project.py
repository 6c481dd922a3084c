"""The first stage: splats to ellipses on a screen."""

from dataclasses import dataclass
from typing import Any

import mlx.core as mx
import numpy as np

from mlx_splat.camera import Camera
from mlx_splat.kernels import Output, bucket, launch, small
from mlx_splat.splats import FIELDS, Splats

_BLUR = 0.3
"""The variance that is added to each splat, in square pixels of the whole image."""
_PROJECTED_WORDS = 12
_CAMERA_BLOCK = 256


@dataclass(frozen=True)
class Projection:
    count: int
    width: int
    height: int
    projected: mx.array
    """A `Projected` of `metal/projected.h` for each splat."""
    depth_keys: mx.array
    arguments: dict[str, Any]
    """The splats, camera and constants, which the gradient's kernels take too."""


def project(
    splats: Splats,
    camera: Camera,
    *,
    count: int | None = None,
    sh_degree: int | None = None,
    gain: tuple[float, float, float] = (1.0, 1.0, 1.0),
    after: mx.array | None = None,
) -> Projection:
    """Project the first `count` splats, with SH up to `sh_degree` and colours scaled by `gain`."""
    count = len(splats) if count is None else count
    intrinsics = (camera.fx, camera.fy, camera.cx, camera.cy, camera.width, camera.height)
    optics = (*intrinsics, _BLUR / camera.stride**2, *gain)
    arguments: dict[str, Any] = {
        **splats.arrays(),
        "camera": small(np.concatenate([*camera.axes.T, camera.position - splats.origin, optics])),
        "sh_stride": 3 * splats.sh.shape[1],
        "SH_DEGREE": splats.sh_degree if sh_degree is None else sh_degree,
        "ANTIALIASED": splats.antialiased,
    }
    projected, depth_keys = launch(
        "project",
        count,
        after=after,
        projected=Output((bucket(count), _PROJECTED_WORDS)),
        depth_keys=Output((bucket(count),), mx.uint32),
        **arguments,
    )
    return Projection(count, camera.width, camera.height, projected, depth_keys, arguments)


def project_backward(projection: Projection, sums: mx.array) -> list[mx.array]:
    """The gradients of the splats' five arrays, from the sums of `blend_backward`."""
    gradients: dict[str, Any] = {
        f"d_{name}": Output(projection.arguments[name].shape, zeroed=True) for name in FIELDS
    }
    return launch(
        "project_backward",
        projection.count,
        projected=projection.projected,
        sums=sums,
        **projection.arguments,
        **gradients,
    )


def camera_backward(projection: Projection, sums: mx.array) -> mx.array:
    """(blocks, 12) parts of the gradient by pose and exposure, as `metal/camera_gradient.metal` has them."""
    blocks = max(-(-projection.count // _CAMERA_BLOCK), 1)
    [totals] = launch(
        "camera_gradient",
        blocks,
        projected=projection.projected,
        sums=sums,
        totals=Output((blocks, 12)),
        splat_count=projection.count,
        block=_CAMERA_BLOCK,
        **projection.arguments,
    )
    return totals
