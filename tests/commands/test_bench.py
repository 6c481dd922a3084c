import json

import mlx.core as mx
import numpy as np
import pytest

from mlx_splat.bench.meter import Meter
from mlx_splat.camera import Camera
from mlx_splat.config import Config
from mlx_splat.doctor.scene import first_adam_step
from mlx_splat.kernels import backend, using
from mlx_splat.rendering import render
from mlx_splat.rendering.blend import blend, blend_backward
from mlx_splat.rendering.project import project
from mlx_splat.splats import Splats
from mlx_splat.training.image_loss import Target, compare
from mlx_splat.training.model import Model
from tests.commands.cli import run


def test_counts_of_walls_that_cover_the_image():
    """Of five opaque walls, a pixel blends one and stops at the next."""
    means = mx.array([[0.0, 0.0, depth] for depth in range(1, 6)])
    walls = Splats(means, mx.full((5, 3), 6.0), mx.ones((5, 4)), mx.full((5,), 12.0), mx.zeros((5, 1, 3)))
    with using(meter := Meter(backend())):
        render(walls, Camera(48, 32, 40, 40, 24, 16))
    assert (meter.counts["pairs"], meter.counts["splat_pixel_tests"]) == (5 * 6, 48 * 32)


def step_bytes(splats, camera):
    model = Model(splats)
    target = Target.from_pixels(np.full((camera.height, camera.width, 4), 255, np.uint8))
    with using(meter := Meter(backend())):
        projection = project(model.splats, camera, count=model.count)
        raster = blend(projection, (0, 0, 0))
        d_color = compare(raster.color, target, raster.background).gradient(0.2)
        first_adam_step(model, projection, blend_backward(raster, d_color), Config())
    return meter.counts["bytes_moved"]


def dots(count, depth):
    """Each is inside one bin, and too faint to hide the others."""
    means = mx.array([[0.0, 0.0, depth]] * count)
    return Splats(
        means,
        mx.full((count, 3), -6.0),
        mx.ones((count, 4)),
        mx.full((count,), -5.0),
        mx.zeros((count, 16, 3)),
    )


def test_bytes_moved_by_a_splat_behind_the_camera():
    """Its shape is read, its key is written and read twice, and its sums are zeroed and looked at."""
    camera = Camera(16, 16, 40, 40, 8.5, 8.5)
    fewer, more = (step_bytes(dots(count, -1.0), camera) for count in (256, 512))
    assert (more - fewer) / 256 == pytest.approx(44 + 3 * 4 + 2 * 64, rel=0.05)


def test_bytes_moved_follow_the_rows_that_a_step_changes():
    """A seen splat's 59 parameters are read to project it, and read and written with its 32 moments."""
    camera = Camera(16, 16, 40, 40, 8.5, 8.5)
    seen, unseen = (step_bytes(dots(512, depth), camera) for depth in (1.0, -1.0))
    least = 4 * (48 + 2 * (59 + 32))
    assert least < (seen - unseen) / 512 < 2 * least


def test_bench_reports_the_time_to_a_score(tiny_capture):
    options = ("bench", tiny_capture, "--steps", 100, "--max-splats", 1000, "--hold-every", 8)
    result = json.loads(run(*options, "--psnr", 15, "--json"))
    assert 0 < result["seconds_to_target"] < result["train_seconds"]
    assert result["milliseconds"].keys() >= {"project", "blend", "blend_backward", "adam"}
    assert "not reached" in run(*options, "--psnr", 60)
