"""One known scene, and a writer for each format that follows its maker's description."""

import json
import shutil
from pathlib import Path

import av
import lzfse
import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

from mlx_splat.capture import load_capture
from mlx_splat.capture.pycolmap import pycolmap
from mlx_splat.errors import SplatError

W, H, FX, FY, CX, CY = 64, 48, 60.0, 62.0, 30.5, 25.25
COUNT = 4
ROTATIONS = Rotation.from_rotvec([[0.1, 0.2, 0.3], [-0.5, 1, 0.2], [2, -1, 0.4], [0.3, 2.8, -0.6]])
POSITIONS = np.array([[1, 2, 3], [-1, 0.5, 2], [0.25, -3, 1], [4, 4, -2]])
POINTS = np.array([[0.5, 1, 2], [3, -4, 5], [-6, 7, 0.25]])
COLORS = np.array([[255, 0, 10], [1, 2, 3], [90, 200, 40]], np.uint8)
UPSIDE_DOWN = Rotation.from_euler("x", 180, degrees=True)
CONFIDENCE = np.tile(np.repeat(np.array([0, 1, 2, 2], np.uint8), 4), (12, 1))


def pose(i, opengl=False):
    matrix = np.eye(4)
    matrix[:3, :3] = (ROTATIONS[i] * UPSIDE_DOWN if opengl else ROTATIONS[i]).as_matrix()
    matrix[:3, 3] = POSITIONS[i]
    return matrix


def pixels(i):
    y, x = np.mgrid[:H, :W]
    return np.dstack([40 + 2 * x, 40 + 3 * y, np.full_like(x, 30 + 50 * i)]).astype(np.uint8)


def millimetres(i):
    """A quarter of the photo's size."""
    return (1000 + 500 * i + np.arange(12 * 16).reshape(12, 16)).astype(np.uint16)


def true_depth(i):
    return np.kron(millimetres(i) * (CONFIDENCE > 0), np.ones((4, 4))) / 1000


def save(path, content, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, dict):
        path.write_text(json.dumps(content, indent=1))
    elif isinstance(content, bytes):
        path.write_bytes(content)
    else:
        image = content if isinstance(content, Image.Image) else Image.fromarray(content)
        image.save(path, quality=98, **options)
    return path


def edit(path, change):
    content = json.loads(path.read_text())
    change(content)
    save(path, content)


def zipped(folder, suffix=".zip"):
    return Path(shutil.make_archive(folder, "zip", folder)).rename(folder.with_suffix(suffix))


def write_video(path, images, codec="libx264", pixel_format="yuv444p", start=0, rotation=0, **tags):
    with av.open(str(path), "w") as container:
        # With B-frames, x265 gives a clip of one frame an undefined decoding time.
        options = {"crf": "4", "preset": "ultrafast"} | (
            {"x265-params": "log-level=none:bframes=0"} if "5" in codec else {}
        )
        stream = container.add_stream(codec, rate=60, options=options)
        height, width = images[0].shape[:2] if isinstance(images[0], np.ndarray) else (H, W)
        if rotation:
            stream.set_display_rotation(rotation)
        for key, value in dict(tags, width=width, height=height, pix_fmt=pixel_format).items():
            setattr(stream.codec_context, key, value)
        for number, image in enumerate(images, start):
            frame = av.VideoFrame.from_ndarray(image, "rgb24") if isinstance(image, np.ndarray) else image
            frame.pts = number
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def nerfstudio(root, names=None, **top):
    frames = []
    for i, name in enumerate(names or [f"images/{i}.png" for i in range(COUNT)]):
        save(root / name, pixels(i))
        frames.append({"file_path": name, "transform_matrix": pose(i, opengl=True).tolist()})
    lens = {"w": W, "h": H, "fl_x": FX, "fl_y": FY, "cx": CX, "cy": CY}
    save(root / "transforms.json", lens | {"frames": frames} | top)
    return root


def with_depth(root, key="depth_file_path", per_millimetre=1, **top):
    nerfstudio(root, **top)
    for i in range(COUNT):
        save(root / f"depth/{i}.png", millimetres(i) * (CONFIDENCE > 0) * per_millimetre)
    edit(
        root / "transforms.json",
        lambda j: [f.update({key: f"depth/{i}.png"}) for i, f in enumerate(j["frames"])],
    )
    return root


def instant_ngp(root):
    return with_depth(
        root, "depth_path", 4, integer_depth_scale=0.00025, aabb_scale=4, scale=0.3, offset=[1, 2, 3]
    )


def colmap(root, model="sparse/0", text=False, names=None, lens=("PINHOLE", [FX, FY, CX, CY])):
    """Written by COLMAP itself."""
    scene, names = pycolmap.Reconstruction(), names or [f"{i}.png" for i in range(COUNT)]
    scene.add_camera_with_trivial_rig(
        pycolmap.Camera(camera_id=7, model=lens[0], width=W, height=H, params=lens[1])
    )
    for i, name in enumerate(names):
        save(root / "images" / name, pixels(i))
        image = pycolmap.Image(name=name, keypoints=np.full((3, 2), 1.5), camera_id=7, image_id=10 - i)
        scene.add_image_with_trivial_frame(image, pycolmap.Rigid3d(np.linalg.inv(pose(i))[:3]))
    for index, (point, color) in enumerate(zip(POINTS, COLORS, strict=True)):
        track = pycolmap.Track([pycolmap.TrackElement(10 - i, index) for i in range(len(names))][: index + 2])
        scene.add_point3D(point, track, color)
    (root / model).mkdir(parents=True, exist_ok=True)
    (scene.write_text if text else scene.write_binary)(root / model)
    return root


def colmap_text(root, **options):
    return colmap(root, text=True, **options)


def polycam(root, kind="", count=COUNT, shift=0):
    for i in range(count):
        camera = {
            f"t_{r}{c}": pose(i, opengl=True)[r, c] + shift * (c == 3) for r in range(3) for c in range(4)
        }
        camera |= {"fx": FX, "fy": FY, "cx": CX, "cy": CY, "width": W, "height": H, "blur_score": 99.5}
        save(root / f"keyframes/{kind}cameras/1700{i}.json", camera)
        save(root / f"keyframes/{kind}images/1700{i}.jpg", pixels(i))
        save(root / f"keyframes/depth/1700{i}.png", millimetres(i))
        save(root / f"keyframes/confidence/1700{i}.png", np.array([0, 127, 255], np.uint8)[CONFIDENCE])
    return root


def record3d(root, order=range(COUNT), **more):
    for number, i in enumerate(order):
        metres = (millimetres(i) / 1000).astype("<f4")
        metres[:, :2] = np.nan
        save(root / f"rgbd/{number}.jpg", pixels(i))
        save(root / f"rgbd/{number}.depth", lzfse.compress(metres.tobytes()))
        save(
            root / f"rgbd/{number}.conf", lzfse.compress(np.where(np.isnan(metres), 2, CONFIDENCE).tobytes())
        )
    poses = [[*(ROTATIONS[i] * UPSIDE_DOWN).as_quat(), *POSITIONS[i]] for i in order]
    sizes = {"w": W, "h": H, "dw": 16, "dh": 12, "fps": 60}
    save(root / "metadata", sizes | {"K": [FX, 0, 0, 0, FY, 0, CX, CY, 1], "poses": poses} | more)
    return root


def r3d(root):
    return zipped(record3d(root / "scan"), ".r3d")


def stray(root, order=range(COUNT), own_intrinsics=False, start=0):
    lines = [
        "timestamp, frame, x, y, z, qx, qy, qz, qw" + ", fx, fy, cx, cy, distortion_center_x" * own_intrinsics
    ]
    for number, i in enumerate(order):
        save(root / f"depth/{number:06}.png", millimetres(i))
        save(root / f"confidence/{number:06}.png", CONFIDENCE)
        cells = [9 + number / 60, f"{number:06}", *POSITIONS[i], *ROTATIONS[i].as_quat()]
        lines.append(", ".join(map(str, cells + [FX, FY, CX, CY, ""] * own_intrinsics)))
    (root / "odometry.csv").write_text("\n".join(lines) + "\n")
    (root / "camera_matrix.csv").write_text(
        f"{FX + own_intrinsics}, 0.0, {CX}\n0.0, {FY}, {CY}\n0.0, 0.0, 1.0"
    )
    write_video(root / "rgb.mp4", [pixels(i) for i in order], start=start)
    return root


def assert_known(capture, which=range(COUNT), depth=False):
    assert len(capture.train) == len(which)
    for i, view in zip(which, capture.train, strict=True):
        c = view.camera
        assert (c.width, c.height, c.fx, c.fy, c.cx, c.cy) == pytest.approx((W, H, FX, FY, CX, CY))
        np.testing.assert_allclose(c.camera_to_world, pose(i), atol=1e-9)
        rgba = view.load_photo().rgba
        assert rgba.dtype == np.uint8 and rgba.flags.c_contiguous and (rgba[..., 3] == 255).all()
        assert np.abs(rgba[..., :3].astype(int) - pixels(i)).mean() < 2
        assert view.has_depth == depth
        assert view.load_depth().dtype == np.float32
        np.testing.assert_allclose(view.load_depth(), true_depth(i) * depth, atol=1e-6)


def assert_refused(path, *words, **options):
    with pytest.raises(SplatError) as caught:
        load_capture(path, **options)
    message = str(caught.value)
    assert "\n" not in message and all(word in message for word in words), message


def summary(path, **options):
    return "\n".join(load_capture(path, **options).summary())
