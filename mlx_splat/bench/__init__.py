"""What a step costs, stage by stage, and how long a run takes to reach a PSNR."""

from dataclasses import dataclass
from itertools import islice

import mlx.core as mx

from mlx_splat.bench.meter import Meter
from mlx_splat.capture import Capture
from mlx_splat.config import Config
from mlx_splat.doctor import ensure_kernels_work
from mlx_splat.kernels import backend, using
from mlx_splat.runs.run import peak_memory
from mlx_splat.training.evaluate import evaluate
from mlx_splat.training.trainer import Trainer

_PROFILED_STEPS = 20
_SCORINGS = 20


@dataclass(frozen=True)
class Benchmark:
    """The figures by step are means over the run's last steps."""

    backend: str
    device: str
    steps: int
    splats: int
    psnr: float
    split: str
    train_seconds: float
    target_psnr: float | None
    seconds_to_target: float | None
    peak_memory_mb: int
    milliseconds: dict[str, float]
    """By kernel, each waited for alone."""
    counts: dict[str, float]


def benchmark(capture: Capture, config: Config, target_psnr: float | None = None) -> Benchmark:
    """Train, and write nothing. Scoring stops the clock."""
    ensure_kernels_work()
    trainer, meter, reached = Trainer(capture, config), Meter(backend()), None
    profiled = min(_PROFILED_STEPS, config.steps)

    def score() -> tuple[float, str]:
        scores = evaluate(
            trainer.splats(),
            capture,
            split=config.eval.split,
            background=config.background,
            quantize=config.eval.quantize,
        )
        return scores.psnr, scores.split

    for progress in islice(trainer, config.steps - profiled):
        due = progress.step % max(config.steps // _SCORINGS, 1) == 0
        if due and target_psnr is not None and reached is None and score()[0] >= target_psnr:
            reached = progress.seconds
    with using(meter):
        *_, last = trainer
    psnr, split = score()
    if target_psnr is not None and reached is None and psnr >= target_psnr:
        reached = last.seconds

    return Benchmark(
        backend=meter.name,
        device=str(mx.device_info()["device_name"]),
        steps=last.step,
        splats=last.splats,
        psnr=psnr,
        split=split,
        train_seconds=last.seconds,
        target_psnr=target_psnr,
        seconds_to_target=reached,
        peak_memory_mb=round(peak_memory() / 2**20),
        milliseconds={name: 1000 * seconds / profiled for name, seconds in meter.seconds.items()},
        counts={name: total / profiled for name, total in meter.counts.items()},
    )
