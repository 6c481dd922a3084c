import av
import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image, ImageFilter
from scipy.spatial.distance import pdist

from mlx_splat.camera import Camera
from mlx_splat.capture import load_capture, needs_preparing, placing, prepare, video
from mlx_splat.capture.pairs import choose_pairs
from mlx_splat.commands import main
from mlx_splat.errors import SplatError
from tests.capture import scene
from tests.capture.scene import H, W, save
from tests.capture.test_images import oriented

POSITIONS = np.array([[-0.9, 0, 0], [-0.3, 0.5, 0.2], [0.3, -0.6, 0], [0.9, 0.1, 0.3], [0, 0, -0.3]])


def aimed_from(position):
    return Camera(240, 180, 200, 200, 120, 90).looking_at((0, 0, 4), position=position, up=(0, -1, 0))


def corner_of_a_room(position):
    """Three textured walls, ray-traced through a pinhole of focal length 200 that looks at the corner."""
    rays = np.dstack([*np.meshgrid(np.arange(-119.5, 120), np.arange(-89.5, 90)), np.full((180, 240), 200)])
    rays = rays @ aimed_from(position).axes.T
    normals = np.array([[0.7, 0, 0.7], [-0.7, 0, 0.7], [0, 0.8, 0.6]])
    facing = np.maximum(rays @ normals.T, 1e-9)
    hits = position + rays * ((3 - normals @ position) / facing).min(axis=2, keepdims=True)
    noise = np.random.default_rng(0).integers(0, 256, (64, 64), np.uint8)
    texture = np.asarray(Image.fromarray(noise).resize((1024, 1024), Image.Resampling.BICUBIC))
    column, row = np.moveaxis((hits[..., :2] * 170 + 512).astype(int) % 1024, 2, 0)
    return np.dstack([texture[row, column]] * 3)


def test_photos_become_a_capture(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for i, position in enumerate(POSITIONS):
        save(tmp_path / f"room/my shot {i}.JPG", np.rot90(corner_of_a_room(position)), exif=oriented(6))
    save(tmp_path / "room/masks/my shot 0.png", np.rot90(np.eye(180, 240, dtype=bool)))
    for i in range(2):
        save(tmp_path / f"room/wall {i}.heic", np.full((H, W, 3), 200, np.uint8))
    assert needs_preparing("room")

    result = CliRunner().invoke(main, ["prepare", "room"], catch_exceptions=False)
    assert result.exit_code == 0 and "Only 5 of 7 photos could be placed" in result.output, result.output
    views = load_capture("room_prepared").train
    assert (views[0].camera.width, views[0].camera.height) == (240, 180)
    assert [view.source.shot.mask is not None for view in views] == [True, False, False, False, False]
    found = np.array(
        [(view.camera.position - views[0].camera.position) @ views[0].camera.axes for view in views]
    )
    true = (POSITIONS - POSITIONS[0]) @ aimed_from(POSITIONS[0]).axes
    np.testing.assert_allclose(found * true[3, 0] / found[3, 0], true, atol=0.05)
    assert views[0].camera.fx == pytest.approx(200, rel=0.05)

    assert prepare("room", "room_prepared", lambda *_: pytest.fail("prepared twice")).name == "room_prepared"
    (tmp_path / "room/wall 0.heic").unlink()
    with pytest.raises(SplatError, match="other photos"):
        prepare("room", "room_prepared")
    with pytest.raises(SplatError, match="already holds other files"):
        prepare("room", "room")


def test_collapsed_cameras_are_placed_again(tmp_path, monkeypatch):
    for i, position in enumerate(POSITIONS):
        save(tmp_path / f"room/{i}.png", corner_of_a_room(position))
    place_cameras, starts = placing._place_cameras, []

    def collapsing_once(database, *rest):
        with placing.pycolmap.Database.open(database) as tables:
            starts.append(tables.read_all_cameras()[0].focal_length)
        models = place_cameras(database, *rest)
        if len(starts) == 1:
            for frame in models[0].frames.values():
                frame.rig_from_world = placing.pycolmap.Rigid3d(frame.rig_from_world.rotation, np.zeros(3))
        return models

    monkeypatch.setattr(placing, "_place_cameras", collapsing_once)
    monkeypatch.setattr(placing, "_refine_principal_points", lambda model: None)
    capture = load_capture(prepare(tmp_path / "room", tmp_path / "out"))
    assert starts[1:] == [pytest.approx(1.5 * starts[0], rel=0.01)]
    found, true = pdist([view.camera.position for view in capture.train]), pdist(POSITIONS)
    np.testing.assert_allclose(found * true.mean() / found.mean(), true, atol=0.05)


def test_a_video_of_nothing_says_why(tmp_path):
    clip, stages = scene.write_video(tmp_path / "IMG 1.MOV", [scene.pixels(0)] * 4), []
    assert needs_preparing(clip) and needs_preparing(tmp_path)
    with pytest.raises(SplatError, match=r"IMG 1.MOV: Only 0 of 4 photos could be placed.*little detail"):
        prepare(clip, tmp_path / "out", lambda *report: stages.append(report))
    assert ("Choosing keyframes", 4, 4) in stages and not any((tmp_path / "out").iterdir())


def test_what_cannot_be_prepared(tmp_path):
    assert not needs_preparing(tmp_path)
    with pytest.raises(SplatError, match="expected a video"):
        prepare(tmp_path, tmp_path / "out")
    with pytest.raises(SplatError, match=r"cut\.mp4: Invalid data"):
        prepare(save(tmp_path / "cut.mp4", b"\0\0\0\x18ftypmp42"), tmp_path / "out")


def test_the_sharpest_frames_are_chosen(tmp_path):
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (H, W, 3), np.uint8))
    frames = [np.asarray(noise.filter(ImageFilter.GaussianBlur(r))) for r in (2, 0.5, 1, 3, 2, 1, 1, 2)]
    assert [number for number, _ in video.sharpest(scene.write_video(tmp_path / "a.mp4", frames), 3)] == [
        1,
        5,
        6,
    ]


def test_portrait_video_is_upright(tmp_path):
    # A phone held upright stores its frames on their side, with a matrix that turns them 90° clockwise.
    clip = scene.write_video(tmp_path / "a.mov", [np.rot90(scene.pixels(0)).copy()], rotation=-90)
    assert np.abs(np.asarray(video.to_image(next(video.frames(clip))), int) - scene.pixels(0)).mean() < 2


@pytest.mark.parametrize(("transfer", "grey", "white"), [(18, 0.38, 0.75), (16, 0.38, 0.58)])
def test_hdr_video_is_tone_mapped(tmp_path, transfer, grey, white):
    """The signals are BT.2408's for a grey card (26 nits, or sRGB 100 under 203) and for diffuse white."""
    signal = np.zeros((H, W, 3))
    signal[:, 16:32], signal[:, 32:48], signal[:, 48:] = grey, white, 1
    planes = np.full((H * 3 // 2, W), 512, np.uint16)
    planes[:H] = np.rint(64 + 876 * signal[..., 0])
    frame = av.VideoFrame(W, H, "yuv420p10le")
    for plane, values in zip(frame.planes, np.split(planes.ravel(), [H * W, H * W * 5 // 4]), strict=True):
        plane.update(values.tobytes())
    tags = {"color_trc": transfer, "color_primaries": 9, "colorspace": 9}
    clip = scene.write_video(tmp_path / "a.mov", [frame], "libx265", "yuv420p10le", **tags)
    black, card, paper, lamp = np.asarray(video.to_image(next(video.frames(clip))), int)[24, 8::16]
    assert black.max() <= 1 and np.abs(card - 100).max() <= 3 and np.ptp(card) <= 2
    assert 220 < paper.min() <= paper.max() < lamp.min() and lamp.min() > 245


@pytest.mark.parametrize(("colorspace", "red", "blue"), [(1, 0.2126, 0.0722), (9, 0.2627, 0.0593)])
def test_video_colours_use_the_tagged_matrix(colorspace, red, blue):
    r, g, b = np.array([200, 60, 30]) / 255
    luma = red * r + (1 - red - blue) * g + blue * b
    coded = 16 + 219 * luma, 128 + 112 * (b - luma) / (1 - blue), 128 + 112 * (r - luma) / (1 - red)
    frame = av.VideoFrame.from_ndarray(
        np.rint(np.ones((H, W, 3)) * coded).astype(np.uint8).transpose(2, 0, 1), "yuv444p"
    )
    frame.colorspace = colorspace
    assert np.abs(np.asarray(video.to_image(frame), int) - (200, 60, 30)).max() <= 1


def test_pairs_close_a_loop_without_matching_everything():
    landmarks = np.random.default_rng(0).integers(0, 256, (200 * 20, 128), np.uint8)
    pairs = choose_pairs(200, lambda i: landmarks.take(range(20 * i, 20 * i + 100), axis=0, mode="wrap"))
    assert {(0, 1), (0, 199), (1, 199)} <= set(pairs) and len(pairs) <= 200 * 20
