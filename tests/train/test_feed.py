from dataclasses import replace

import numpy as np
import pytest

from mlx_splat.capture import load_capture
from mlx_splat.config import load_config
from mlx_splat.demo import write_demo_capture
from mlx_splat.rendering import render
from mlx_splat.training.depth_loss import DepthTarget
from mlx_splat.training.feed import Feed, Sample
from mlx_splat.training.image_loss import Target
from tests.scenes import random_splats, tilted_camera


@pytest.mark.parametrize("antialiased", [False, True])
@pytest.mark.parametrize(("stride", "left", "top"), [(2, 0, 1), (2, 1, 0), (3, 2, 2), (4, 3, 1)])
def test_a_strided_camera_renders_pixels_of_the_whole_image(stride, left, top, antialiased):
    splats = replace(random_splats(300, spread=0.5, scale=-3.5), antialiased=antialiased)
    whole, part = (render(splats, c) for c in (tilted_camera(), tilted_camera().strided(stride, left, top)))
    assert np.asarray(part.alpha).max() > 0.5
    np.testing.assert_allclose(part.color, np.asarray(whole.color)[top::stride, left::stride], atol=1e-4)


def test_a_strided_sample_keeps_its_mask_and_depth_in_register():
    rng, camera = np.random.default_rng(0), tilted_camera()
    rgba = rng.integers(0, 256, (camera.height, camera.width, 4), np.uint8)
    mask, depth = rgba[..., 0] > 99, np.float32(rgba[..., 1] // 64)
    part = Sample(0, camera, Target.from_pixels(rgba, mask), DepthTarget.from_map(depth)).strided(2, 1, 0)
    red, green = np.asarray(part.target.photo) & 255, np.asarray(part.target.photo) >> 8 & 255
    assert red.shape == (part.camera.height, part.camera.width)
    np.testing.assert_array_equal(red, rgba[::2, 1::2, 0])
    np.testing.assert_array_equal(part.target.mask, red > 99)
    np.testing.assert_array_equal(part.depth.depth, green // 64)
    assert (part.target.pixels, part.depth.pixels) == ((red > 99).sum(), (green >= 64).sum())


def test_four_rounds_at_half_size_show_every_pixel_of_every_view_once(tmp_path):
    views = load_capture(write_demo_capture(tmp_path / "capture", views=2, size=200)).train
    feed = Feed(views, load_config("default", {"schedule.half_size_stop": 4 * len(views)}))
    samples = [feed.sample(step) for step in range(1, 4 * len(views) + 1)]
    for index, view in enumerate(views):
        shown = [sample.target.photo for sample in samples if sample.index == index]
        whole = view.load_photo().rgba.view(np.uint32)
        np.testing.assert_array_equal(np.sort(shown, axis=None), np.sort(whole, axis=None))
    assert feed.sample(4 * len(views) + 1).camera.stride == 1
