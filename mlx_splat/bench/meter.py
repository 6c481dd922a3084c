"""A back end that times and counts what it passes on to another."""

from collections import Counter
from time import perf_counter

import mlx.core as mx
import numpy as np

from mlx_splat.bench.work import blending_work, bytes_moved
from mlx_splat.kernels.backend import Backend, Launch


class Meter:
    def __init__(self, inner: Backend) -> None:
        self.name, self.tuning, self._inner = inner.name, inner.tuning, inner
        self.seconds: dict[str, float] = {}
        self.counts: Counter[str] = Counter()

    def run(self, launch: Launch) -> list[mx.array]:
        name, began = launch.source.name, perf_counter()
        outputs = self._inner.run(launch)
        mx.eval(outputs)
        self.seconds[name] = self.seconds.get(name, 0) + perf_counter() - began

        fills = len(outputs) * any(output.zeroed for output in launch.outputs.values())
        self.counts["dispatches"] += launch.parts + fills
        self.counts["host_reads"] += (name == "count_pairs") + launch.parts * (launch.parts > 1)
        arrays = launch.inputs | dict(zip(launch.outputs, outputs, strict=True))
        buffers = {key: np.asarray(array) for key, array in arrays.items()}
        self.counts["bytes_moved"] += bytes_moved(launch, buffers, self.tuning)
        if name == "blend":
            work = blending_work(buffers, self.tuning)
            self.counts.update(pairs=work.pairs, splat_pixel_tests=work.tests)
        return outputs
