"""Frames of a video as sRGB images."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path

import av
import numpy as np
from PIL import Image

from mlx_splat.capture.checks import blaming

_PQ, _HLG = 16, 18  # Transfer characteristics, as ITU-T H.273 numbers them.
_WHITE_NITS = 203  # Diffuse white in HDR, from ITU-R BT.2408.
_KNEE = 0.6
_BT2020_LUMA = np.array([0.2627, 0.6780, 0.0593], np.float32)
_BT2020_TO_SRGB = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32
)


@contextmanager
def _stream(path: Path) -> Iterator[tuple[av.container.InputContainer, av.VideoStream]]:
    with blaming(path, av.FFmpegError), av.open(str(path.absolute())) as container:
        if not container.streams.video:
            raise ValueError("the file holds no video")
        container.streams.video[0].codec_context.thread_type = "AUTO"
        yield container, container.streams.video[0]


def measure(path: Path) -> tuple[int, float]:
    """The frames that a player shows, and their seconds, without decoding."""
    with _stream(path) as (container, stream):
        count = sum(packet.size > 0 and not packet.is_discard for packet in container.demux(stream))
        return count, count / float(stream.average_rate or 30)


def frames(path: Path) -> Iterator[av.VideoFrame]:
    with _stream(path) as (container, stream):
        yield from container.decode(stream)


def sharpest(path: Path, stretch: float) -> Iterator[tuple[int, av.VideoFrame]]:
    """The sharpest of every `stretch` frames, with its number."""
    for _, run in groupby(enumerate(frames(path)), key=lambda numbered: numbered[0] // stretch):
        yield max(run, key=lambda numbered: _sharpness(numbered[1]))


def to_image(frame: av.VideoFrame, max_side: int | None = None) -> Image.Image:
    """Upright, with HDR tone-mapped."""
    width, height = _size_within(frame, max_side or max(frame.width, frame.height))
    hdr = frame.color_trc in (_PQ, _HLG)
    pixels = frame.to_ndarray(
        width=width, height=height, format="rgb48le" if hdr else "rgb24", interpolation="BICUBIC"
    )
    if hdr:
        pixels = tone_map(nits(pixels / np.float32(65535), frame.color_trc))
    return Image.fromarray(np.rot90(pixels, round(frame.rotation / 90)))


def nits(signal: np.ndarray, transfer: int) -> np.ndarray:
    """(…, 3) HDR signal in 0–1 to light on a 1,000-nit display, by ITU-R BT.2100."""
    if transfer == _PQ:
        root = signal ** (1 / 78.84375)
        return 10_000 * (np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** (
            1 / 0.1593017578
        )
    scene = np.where(
        signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    )
    return 1000 * scene * (scene @ _BT2020_LUMA)[..., None] ** 0.2


def tone_map(light: np.ndarray) -> np.ndarray:
    """(…, 3) BT.2020 nits to 8-bit sRGB. The curve is fixed, so that frames agree on colours."""
    linear = np.maximum(light @ _BT2020_TO_SRGB.T / _WHITE_NITS, 0)
    peak = np.maximum(linear.max(axis=-1, keepdims=True), _KNEE)
    over = (peak - _KNEE) / (1 - _KNEE)
    linear *= (_KNEE + (1 - _KNEE) * over / (1 + over)) / peak  # One gain for all channels keeps the hue.
    encoded = np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
    return np.rint(encoded * 255).astype(np.uint8)


def _size_within(frame: av.VideoFrame, max_side: int) -> tuple[int, int]:
    shrink = max(1, max(frame.width, frame.height) / max_side)
    return max(1, round(frame.width / shrink)), max(1, round(frame.height / shrink))


def _sharpness(frame: av.VideoFrame) -> float:
    """The energy of the Laplacian, at a size where sensor noise has averaged out."""
    width, height = _size_within(frame, 640)
    grey = frame.to_ndarray(width=width, height=height, format="gray", interpolation="AREA").astype(
        np.float32
    )
    laplacian = grey[:-2, 1:-1] + grey[2:, 1:-1] + grey[1:-1, :-2] + grey[1:-1, 2:] - 4 * grey[1:-1, 1:-1]
    return float(np.square(laplacian).sum())
