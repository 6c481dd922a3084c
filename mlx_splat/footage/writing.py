"""Renders written as a folder of images or as a video."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

from mlx_splat.camera import Camera
from mlx_splat.errors import SplatError
from mlx_splat.files import replacing
from mlx_splat.footage.framing import fitted, spaced
from mlx_splat.footage.pictures import Channel, colored_depth, depth_range, picture
from mlx_splat.footage.scene import Scene

Progress = Callable[[int, int], None]
"""Called with the frames done and their total."""

_WRITERS = 4
_BT709 = 1  # As ITU-T H.273 numbers it.


def save_images(
    scene: Scene,
    cameras: Sequence[Camera],
    folder: Path | str,
    *,
    channel: Channel = "color",
    names: Sequence[str] = (),
    progress: Progress = lambda *_: None,
) -> None:
    """Fill a new folder with PNGs or, for depth, float32 TIFFs. Without `names`, they are numbered."""
    folder = Path(folder)
    if folder.is_file() or any(folder.glob("[!.]*")):
        raise SplatError(f"{folder}: already holds files; choose a new or empty folder")
    folder.mkdir(parents=True, exist_ok=True)
    suffix = ".tiff" if channel == "depth" else ".png"
    with ThreadPoolExecutor(_WRITERS) as pool:
        writing: deque[Future[None]] = deque()
        for done, (stem, camera) in enumerate(zip(_stems(names, len(cameras)), cameras, strict=True), 1):
            pixels = picture(scene.splats, camera, channel, scene.background)
            writing.append(pool.submit(_save_image, pixels, folder / (stem + suffix)))
            if len(writing) > _WRITERS:
                writing.popleft().result()
            progress(done, len(cameras))
        for write in writing:
            write.result()


def save_video(
    scene: Scene,
    cameras: Sequence[Camera],
    path: Path | str,
    *,
    channel: Channel = "color",
    fps: int = 30,
    progress: Progress = lambda *_: None,
) -> tuple[float, float] | None:
    """Write a new H.264 MP4. Depth is shown in colours, and the near and far ends of their scale returned."""
    path = Path(path)
    if path.exists():
        raise SplatError(f"{path}: already exists; choose another name")
    path.parent.mkdir(parents=True, exist_ok=True)
    width, height = (side + side % 2 for side in (cameras[0].width, cameras[0].height))  # For 4:2:0 colour.
    scale = _depth_scale(scene, cameras) if channel == "depth" else None

    def frames() -> Iterator[np.ndarray]:
        for done, camera in enumerate(cameras, 1):
            pixels = picture(scene.splats, fitted(camera, width, height), channel, scene.background)
            yield colored_depth(pixels, *scale) if scale else pixels
            progress(done, len(cameras))

    with replacing(path) as draft:
        _encode(frames(), draft, width, height, fps)
    return scale


def _stems(names: Sequence[str], count: int) -> list[str]:
    """File names without folders or extension, numbered unless they are distinct even to macOS."""
    stems = [re.sub(r"[/\\]+", "_", re.sub(r"\.[A-Za-z]{3,4}(?=#|$)", "", n)).lstrip("._") for n in names]
    if len({stem.casefold() for stem in stems if stem}) == count:
        return stems
    return [f"{n:05}_{stem}".rstrip("_") for n, stem in enumerate(stems or [""] * count)]


def _save_image(pixels: np.ndarray, path: Path) -> None:
    with replacing(path) as draft:
        Image.fromarray(pixels).save(draft, compress_level=2)


def _depth_scale(scene: Scene, cameras: Sequence[Camera]) -> tuple[float, float]:
    """One scale for the whole video, so that a colour means the same distance in every frame."""
    previews = (fitted(camera, 128, 128) for camera in spaced(list(cameras), 12))
    return depth_range(picture(scene.splats, camera, "depth", scene.background) for camera in previews)


def _encode(frames: Iterable[np.ndarray], path: Path, width: int, height: int, fps: int) -> None:
    import av

    with av.open(str(path.absolute()), "w", "mp4", options={"movflags": "faststart"}) as container:
        stream = container.add_stream("libx264", fps, {"crf": "18", "preset": "veryfast"})
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt = width, height, "yuv420p"
        codec.colorspace = codec.color_primaries = codec.color_trc = _BT709
        for pixels in frames:
            frame = av.VideoFrame.from_image(Image.fromarray(pixels))
            container.mux(stream.encode(frame.reformat(format="yuv420p", dst_colorspace="ITU709")))
        container.mux(stream.encode())
