"""From matched features to cameras and points."""

import shutil
from collections import Counter
from collections.abc import Callable
from copy import copy
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from mlx_splat.capture.pycolmap import pycolmap

_TRACKS_A_PHOTO = 1000
"""The longest tracks are also the likeliest to be false. Of 200, some photos keep too few."""
_FEWEST_POINTS = 15
_TOLERANCE = 1e-4
_PHOTOS_TO_CENTRE = 30
_FOCAL_FACTORS = (1, 1.5, 2.25)
"""A circle round a subject hides the focal length from pairs of photos. From too short a guess the cameras
collapse into clumps, while too long a one is mended."""
_SOUND_FROM = 0.6


class Placement(NamedTuple):
    model: pycolmap.Reconstruction
    """The largest of `pieces`."""
    pieces: int
    explained: float
    """The share of its photos' matched features that belong to a point."""

    @property
    def is_sound(self) -> bool:
        return self.explained >= _SOUND_FROM


def place(matches: Path, photos: Path, progress: Callable[[str, int, int], None]) -> Placement:
    """The first sound placement, or else the one with the most features in points."""
    with pycolmap.Database.open(matches) as tables:
        graph = pycolmap.DatabaseCache.create(tables, pycolmap.DatabaseCacheOptions()).correspondence_graph
    tried: list[Placement] = []
    guessed: list[pycolmap.Camera] = []
    for factor in _FOCAL_FACTORS:
        stage = "Placing cameras" if factor == 1 else f"Placing cameras at {factor}× the focal length"
        progress(stage, 0, 1)
        with TemporaryDirectory(dir=matches.parent) as scratch:
            # A copy, since calibrating drops the pairs that disagree with it.
            database = shutil.copyfile(matches, Path(scratch) / matches.name)
            lenses = _calibrate(database, known=[_longer(lens, factor) for lens in guessed])
            guessed = guessed or lenses
            tried.append(_attempt(database, photos, graph))
        progress(stage, 1, 1)
        if tried[-1].is_sound:
            return tried[-1]
    return max(tried, key=lambda placement: placement.model.compute_num_observations())


def _longer(lens: pycolmap.Camera, factor: float) -> pycolmap.Camera:
    longer = copy(lens)
    longer.focal_length *= factor
    longer.has_prior_focal_length = True
    return longer


def _calibrate(database: Path, known: list[pycolmap.Camera]) -> list[pycolmap.Camera]:
    """All lenses. Those that are not `known` get the focal length that their pairs suggest."""
    with pycolmap.Database.open(database) as tables:
        for lens in known:
            tables.update_camera(lens)
    pycolmap.calibrate_view_graph(database, pycolmap.ViewGraphCalibrationOptions(random_seed=0))
    with pycolmap.Database.open(database) as tables:
        return tables.read_all_cameras()


def _attempt(database: Path, photos: Path, graph: pycolmap.CorrespondenceGraph) -> Placement:
    models = _place_cameras(database, photos, database.parent)
    model = max(models.values(), key=lambda piece: piece.num_reg_images(), default=pycolmap.Reconstruction())
    if model.num_reg_images() < 3:
        return Placement(model, len(models), 0)
    _refine_principal_points(model)
    model = _place_points(model, database, photos, database.parent)
    matched = sum(map(graph.num_observations_for_image, model.reg_image_ids()))
    return Placement(model, len(models), model.compute_num_observations() / matched)


def _place_cameras(database: Path, photos: Path, out: Path) -> dict[int, pycolmap.Reconstruction]:
    """All at once (Pan et al. 2024), from the longest tracks. One at a time is slower, and can drift."""
    options = pycolmap.GlobalPipelineOptions(random_seed=0)
    options.mapper.track_required_tracks_per_view = _TRACKS_A_PHOTO
    options.mapper.ba_num_iterations = 2
    options.mapper.skip_retriangulation = True
    options.mapper.bundle_adjustment.ceres.solver_options.function_tolerance = _TOLERANCE
    models = pycolmap.global_mapping(database, photos, out, options)
    for model in models.values():
        for image in [model.images[i] for i in model.reg_image_ids()]:
            if image.num_points3D < _FEWEST_POINTS:  # It was given a pose, but nothing bears that out.
                model.deregister_frame(image.frame_id)
    return models


def _place_points(
    model: pycolmap.Reconstruction, database: Path, photos: Path, out: Path
) -> pycolmap.Reconstruction:
    """From every match, with the cameras held. Training starts from them, and moves them anyway."""
    options = pycolmap.IncrementalPipelineOptions(random_seed=0, ba_global_max_refinements=1)
    options.ba_global_max_num_iterations = 2
    return pycolmap.triangulate_points(model, database, photos, out, options=options)


def _refine_principal_points(model: pycolmap.Reconstruction) -> None:
    """They are held at the centre while cameras are placed, as they drift until many photos pin them down."""
    config = pycolmap.BundleAdjustmentConfig()
    config.fix_gauge(pycolmap.BundleAdjustmentGauge.TWO_CAMS_FROM_WORLD)
    for image in model.reg_image_ids():
        config.add_image(image)
    for lens, photos in Counter(model.images[i].camera_id for i in model.reg_image_ids()).items():
        if photos < _PHOTOS_TO_CENTRE:
            config.set_constant_cam_intrinsics(lens)
    options = pycolmap.BundleAdjustmentOptions(refine_principal_point=True, print_summary=False)
    options.ceres.loss_function_type = pycolmap.LossFunctionType.HUBER
    options.ceres.solver_options.function_tolerance = _TOLERANCE / 100
    pycolmap.create_default_bundle_adjuster(options, config, model).solve()
