"""The work that a kernel did, counted from its buffers once it has run."""

from typing import NamedTuple

import numpy as np

from mlx_splat.kernels.backend import Launch, Tuning
from mlx_splat.rendering.binning import BIN

Buffers = dict[str, np.ndarray]

_CELL_WIDTH, _CELL_HEIGHT, _NO_KEY, _SUM_WEIGHT = 8, 4, 0xFFFFFFFF, 10  # As in metal/projected.h.
_SHAPE = ("means", "scales", "quats", "opacities")


class Blending(NamedTuple):
    pairs: int
    """That passed the exact test."""
    walked: int
    """The pairs before their bin was opaque, and `splats` is how many splats those are of."""
    splats: int
    tests: int


def blending_work(buffers: Buffers, tuning: Tuning) -> Blending:
    tile_pixels = tuning.lanes * tuning.pixels
    tile_height = tile_pixels // _CELL_WIDTH
    ends = np.pad(buffers["ends"], [(0, -side % BIN) for side in buffers["ends"].shape])
    by_tile = ends.reshape(
        -1, BIN // tile_height, tile_height, ends.shape[1] // BIN, BIN // _CELL_WIDTH, _CELL_WIDTH
    )
    last = by_tile.max(axis=(2, 5)).transpose(3, 1, 0, 2).reshape(BIN * BIN // tile_pixels, -1)
    starts = buffers["bin_starts"][: last.shape[1] + 1]
    pairs = int(starts[-1])

    keys, cells, tests = buffers["keys"][:pairs], tile_height // _CELL_HEIGHT, 0
    for part, tile_ends in enumerate(last):
        reaching = np.append(0, np.cumsum(keys >> part * cells & (1 << cells) - 1 != 0))
        tests += int((reaching[tile_ends] - reaching[starts[:-1]]).clip(min=0).sum()) * tile_pixels
    walked = buffers["splat_ids"][:pairs][np.arange(pairs) < last.max(axis=0).repeat(np.diff(starts))]
    return Blending(pairs, len(walked), int(np.count_nonzero(np.bincount(walked))), tests)


def bytes_moved(launch: Launch, buffers: Buffers, tuning: Tuning) -> int:
    """Each row that the kernel read, and each that it wrote, counts once. So does a fill with zeros."""
    rows, total = _rows_used(launch, buffers, tuning), 0.0
    for parameter in launch.source.buffers:
        array, output = buffers[parameter.name], launch.outputs.get(parameter.name)
        in_place = parameter.accumulates or not (output or parameter.type.startswith("const"))
        total += (1 + in_place) * rows.get(parameter.name, len(array)) * array[:1].nbytes
        total += array.nbytes if output and output.zeroed else 0
    return round(total)


def _rows_used(launch: Launch, buffers: Buffers, tuning: Tuning) -> dict[str, float]:
    """For the buffers that a kernel uses only part of."""
    count, constants = launch.count, dict(launch.constants)

    def of_splats(shaped: int, colored: int) -> dict[str, float]:
        bands = (constants["SH_DEGREE"] + 1) ** 2 / buffers["sh"].shape[1]
        return dict.fromkeys(_SHAPE, shaped) | {"projected": colored, "sh": colored * bands}

    def seen() -> int:
        return int(np.count_nonzero(buffers["sums"][:, _SUM_WEIGHT]))

    def first(name: str) -> int:
        return int(buffers[name][0])

    match launch.source.name:
        case "project":
            visible = int(np.count_nonzero(buffers["depth_keys"][:count] != _NO_KEY))
            return of_splats(count, visible) | {"depth_keys": count}
        case "sort_count":
            return {"keys": first("key_count")}
        case "sort_scatter":
            kept = first("sorted_count")
            values = 0 if constants["NUMBERED"] else kept
            return {"keys": first("key_count"), "values": values, "sorted_keys": kept, "sorted_values": kept}
        case "count_pairs":
            return dict.fromkeys(("by_depth", "projected"), first("visible_count"))
        case "write_pairs":
            pairs = dict.fromkeys(("keys", "splat_ids"), int(buffers["block_starts"].max()))
            return pairs | dict.fromkeys(("by_depth", "projected"), first("visible_count"))
        case "find_bins":
            return {"keys": min(count * first("pair_count").bit_length(), first("pair_count"))}
        case "blend" | "blend_backward":
            _, walked, splats, _ = blending_work(buffers, tuning)
            return {"keys": walked, "splat_ids": walked, "projected": splats, "sums": splats}
        case "adam" | "camera_gradient" | "project_backward":
            state = dict.fromkeys(("moments", "last_seen"), seen())
            return of_splats(seen(), seen()) | state | {"statistics": seen() * constants.get("STATISTICS", 0)}
    return {}
