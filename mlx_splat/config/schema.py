"""Every setting, with its type, default and meaning. TOML files, `--set`, help and docs all read this."""

from typing import Annotated, Literal

from msgspec import Meta, field

from mlx_splat.config.depth import DepthConfig
from mlx_splat.config.kinds import Amount, Count, Interval, Moment, Opacity, Section, Share, doc
from mlx_splat.formats.faults import MAX_SPLATS

Switch = Literal["auto", "on", "off"]


class CaptureConfig(Section, frozen=True):
    downscale: Annotated[Interval, doc("Shrink the photos by this factor.")] = 1
    max_side: Annotated[Interval, doc("Shrink the photos until no side is longer, in pixels.")] = 1600
    hold_every: Annotated[Count, doc("Keep back views 0, N, 2N… for scoring. 0 keeps back none.")] = 0
    init_ply: Annotated[str, doc("A measured point cloud, for the start and for depth.")] = ""


class StartConfig(Section, frozen=True):
    splats: Annotated[str, doc("A splat file or run folder to start from, in place of points.")] = ""
    points: Annotated[Interval, doc("The most points to make up where the capture has none.")] = 30_000
    opacity: Annotated[Opacity, doc("Of a new splat.")] = 0.5
    scale: Annotated[float, Meta(gt=0, le=100), doc("Of a new splat, over its neighbours' distance.")] = 0.5


class RatesConfig(Section, frozen=True):
    means: Annotated[Amount, doc("At the first step, as a share of the scene's extent.")] = 1.6e-4
    means_final: Annotated[Amount, doc("The same at the last step. The decay is geometric.")] = 1.6e-6
    means_by_size: Annotated[
        bool, doc("In place of the extent, take each splat's √(largest scale · depth / 0.003).")
    ] = False
    scales: Annotated[Amount, doc("Of the logarithms of the scales.")] = 0.015
    quats: Annotated[Amount, doc("Of the rotations.")] = 0.005
    opacities: Annotated[Amount, doc("Of the logits of the opacities.")] = 0.05
    color: Annotated[Amount, doc("Of the base colour.")] = 0.01
    sh: Annotated[Amount, doc("Of the higher SH bands.")] = 0.001
    final_share: Annotated[
        Share, doc("What is left at the last step of the other rates, which fall linearly.")
    ] = 0.1


class ScheduleConfig(Section, frozen=True):
    sh_warmup: Annotated[Moment, doc("The step by which SH degree 3 has joined, one band at a time.")] = 3000
    quarter_size_stop: Annotated[Moment, doc("Train on every fourth row and column up to this step.")] = 0
    half_size_stop: Annotated[Moment, doc("Train on every second row and column up to this step.")] = 0


class LossConfig(Section, frozen=True):
    ssim_weight: Annotated[Share, doc("The share of 1 − SSIM in the loss. The rest is L1.")] = 0.2
    scale_variance: Annotated[Amount, doc("Weight of Σ(log s − mean log s)², against needles.")] = 0.0
    random_background: Annotated[
        Share, doc("The share of steps with a random background, which teaches alpha.")
    ] = 0.25


class RefineConfig(Section, frozen=True):
    start: Annotated[Moment, doc("The first step that may refine.")] = 500
    stop: Annotated[Moment, doc("The last step that may refine.")] = 15_000
    every: Annotated[Interval, doc("Steps between refines.")] = 100
    opacity_decay_rate: Annotated[
        Share, doc("Taken off every opacity before a refine, times the share of the run that is left.")
    ] = 0.004
    min_opacity: Annotated[Opacity, doc("Fainter splats are pruned.")] = 0.005
    max_scale_cap: Annotated[Amount, doc("The largest scale, in the capture's units. 0 is no cap.")] = 0.0
    turnover: Annotated[Share, doc("`budget`: the share of splats that each refine replaces.")] = 0.03
    absolute_gradients: Annotated[bool, doc("`classic`: sum each pixel's pull without its sign.")] = True
    gradient_threshold: Annotated[Amount, doc("`classic`: the mean pull from which a splat grows.")] = 2e-4
    absolute_threshold: Annotated[Amount, doc("`classic`: the same for absolute gradients.")] = 7e-4
    split_scale: Annotated[
        Amount, doc("`classic`: splats over this share of the extent split, and smaller ones clone.")
    ] = 0.01
    opacity_reset_every: Annotated[Count, doc("`classic`: steps between opacity resets. 0 is never.")] = 0


class McmcConfig(Section, frozen=True):
    relocation_start: Annotated[Moment, doc("The first step that may relocate or grow.")] = 500
    relocation_stop: Annotated[Moment, doc("The last step that may relocate or grow.")] = 25_000
    relocation_every: Annotated[Interval, doc("Steps between relocations.")] = 100
    opacity_threshold: Annotated[Opacity, doc("A fainter splat is dead.")] = 0.005
    growth_factor: Annotated[float, Meta(ge=1, le=10), doc("By which the count grows, up to the cap.")] = 1.05
    growth_every: Annotated[Interval, doc("Steps between growths.")] = 100
    opacity_l1: Annotated[Amount, doc("Weight of the mean opacity.")] = 0.01
    scale_eigen_l1: Annotated[Amount, doc("Weight of the mean scale.")] = 0.01
    noise_lr: Annotated[Amount, doc("The strength of the noise on faint splats' positions.")] = 5e5


class CamerasConfig(Section, frozen=True):
    poses: Annotated[Switch, doc("Refine the training views' poses. `auto`: for phone captures.")] = "auto"
    exposure: Annotated[Switch, doc("Refine their exposure and white balance. `auto`: likewise.")] = "auto"
    pose_rate: Annotated[Amount, doc("At the first step, in radians.")] = 4e-3
    exposure_rate: Annotated[Amount, doc("At the first step, of the logarithm of the gain.")] = 0.04


class EvalConfig(Section, frozen=True):
    split: Annotated[
        Literal["auto", "train", "val", "test"],
        doc("The views to score. `auto`: test, else val, else train."),
    ] = "auto"
    quantize: Annotated[bool, doc("Round renders to 8 bits before scoring them.")] = False


class Config(Section, frozen=True):
    version: Annotated[Literal[1], doc("Of this format.")] = 1
    steps: Annotated[int, Meta(ge=1, le=10_000_000), doc("Training steps, of one view each.")] = 10_000
    strategy: Annotated[Literal["budget", "classic", "mcmc"], doc("How splats come and go.")] = "budget"
    max_splats: Annotated[
        Count, Meta(le=MAX_SPLATS), doc("The most splats there may be. 0 follows `budget` and the memory.")
    ] = 0
    budget: Annotated[
        Interval,
        doc("Splats for 64 megapixels of photos. Grows as their root. Not for `classic`."),
    ] = 250_000
    sh_degree: Annotated[int, Meta(ge=0, le=3), doc("Of the view-dependent colour, 0 to 3.")] = 3
    background: Annotated[Literal["black", "white"], doc("Behind the splats and transparent photos.")] = (
        "black"
    )
    antialiased: Annotated[bool, doc("Train with Mip-Splatting's 2D filter.")] = False
    seed: Annotated[Count, Meta(le=2**63 - 1), doc("Of every random choice.")] = 0
    checkpoint_seconds: Annotated[Amount, doc("Time between checkpoints.")] = 60.0
    capture: CaptureConfig = field(default_factory=CaptureConfig)
    start: StartConfig = field(default_factory=StartConfig)
    rates: RatesConfig = field(default_factory=RatesConfig)
    schedule: ScheduleConfig = field(default_factory=ScheduleConfig)
    loss: LossConfig = field(default_factory=LossConfig)
    refine: RefineConfig = field(default_factory=RefineConfig)
    mcmc: McmcConfig = field(default_factory=McmcConfig)
    cameras: CamerasConfig = field(default_factory=CamerasConfig)
    depth: DepthConfig = field(default_factory=DepthConfig)
    eval: EvalConfig = field(default_factory=EvalConfig)
