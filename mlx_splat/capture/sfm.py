"""Structure from motion, with pycolmap."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import median

from mlx_splat.capture.pairs import choose_pairs
from mlx_splat.capture.pycolmap import pycolmap
from mlx_splat.errors import SplatError

_THREADS = min(8, os.cpu_count() or 1)  # Each thread that finds features holds a pyramid of its photo.
_FEATURE_SIDE = 2400
_SMALL_PHOTO = 1.5e6
"""Pixels. SIFT doubles smaller photos to find enough features, which takes four times as long."""
_TRACKS_A_PHOTO = 1000
"""The longest tracks are also the likeliest to be false. Of 200, some photos keep too few."""
_FEWEST_POINTS = 15
_TOLERANCE = 1e-4
_PHOTOS_TO_CALIBRATE = 10  # Fewer than this cannot pin down a lens with eight parameters.
_PHOTOS_TO_CENTRE = 30
_FEW_FEATURES = 500
_WARN_BELOW, _REFUSE_BELOW = 0.8, 0.2


def reconstruct(
    source: Path, folder: Path, groups: list[list[str]], progress: Callable[[str, int, int], None]
) -> list[str]:
    """Write the largest model of `folder/images` to `folder/sparse/0`, and return what the user should know.

    The photos of each group share a lens.
    """
    database, photos, names = folder / "database.db", folder / "images", sorted(n for g in groups for n in g)
    if len(names) < 3:
        raise SplatError(f"{source}: {len(names)} frames are too few to find poses")

    def batches(stage: str, items: Sequence, size: int) -> Iterator[Sequence]:
        for start in range(0, len(items), size):
            progress(stage, start, len(items))
            yield items[start : start + size]
        progress(stage, len(items), len(items))

    pycolmap.Database.open(database).close()
    for group in groups:
        model = "OPENCV" if len(group) >= _PHOTOS_TO_CALIBRATE else "SIMPLE_RADIAL"
        reader = pycolmap.ImageReaderOptions(camera_model=model)
        pycolmap.import_images(database, photos, pycolmap.CameraMode.SINGLE, group, reader)
    with pycolmap.Database.open(database) as tables:
        pixels = median(lens.width * lens.height for lens in tables.read_all_cameras())
    extraction = pycolmap.FeatureExtractionOptions(max_image_size=_FEATURE_SIDE, num_threads=_THREADS)
    extraction.sift.first_octave = -1 if pixels < _SMALL_PHOTO else 0
    for batch in batches("Finding features", names, 4 * _THREADS):
        pycolmap.extract_features(database, photos, batch, extraction_options=extraction)

    with pycolmap.Database.open(database) as tables:
        found = sorted(tables.read_all_images(), key=lambda image: image.name)
        if not found:
            raise SplatError(f"{source}: COLMAP could read none of the photos")
        features = median(tables.num_keypoints_for_image(image.image_id) for image in found)
        pairs = choose_pairs(
            len(found), lambda i: tables.read_descriptors(found[i].image_id).data.reshape(-1, 128)
        )
    pairing = pycolmap.ImportedPairingOptions(match_list_path=folder / "pairs.txt")
    verification = pycolmap.TwoViewGeometryOptions()
    verification.ransac.random_seed = 0
    for batch in batches("Matching photos", pairs, 100 * _THREADS):
        (folder / "pairs.txt").write_text("".join(f"{found[i].name} {found[j].name}\n" for i, j in batch))
        pycolmap.match_image_pairs(database, pairing_options=pairing, verification_options=verification)

    progress("Placing cameras", 0, 1)
    models = _place_cameras(database, photos, folder / "models")
    progress("Placing cameras", 1, 1)
    sizes = {index: model.num_reg_images() for index, model in models.items()}
    registered = max(sizes.values(), default=0)
    verdict = f"Only {registered} of {len(names)} photos could be placed: {_why(features, len(models))}"
    if registered < max(3, _REFUSE_BELOW * len(names)):
        raise SplatError(f"{source}: {verdict}")
    largest = models[max(sizes, key=sizes.__getitem__)]
    progress("Placing points", 0, 1)
    _refine_principal_points(largest)
    _place_points(largest, database, photos, folder / "sparse/0")
    progress("Placing points", 1, 1)
    return [verdict] if registered < _WARN_BELOW * len(names) else []


def _place_cameras(database: Path, photos: Path, out: Path) -> dict[int, pycolmap.Reconstruction]:
    """All at once (Pan et al. 2024), from the longest tracks. One at a time is slower, and can drift."""
    calibration = pycolmap.ViewGraphCalibrationOptions(random_seed=0)
    pycolmap.calibrate_view_graph(database, calibration)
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


def _place_points(model: pycolmap.Reconstruction, database: Path, photos: Path, out: Path) -> None:
    """From every match, with the cameras held. Training starts from them, and moves them anyway."""
    options = pycolmap.IncrementalPipelineOptions(random_seed=0, ba_global_max_refinements=1)
    options.ba_global_max_num_iterations = 2
    out.mkdir(parents=True)
    pycolmap.triangulate_points(model, database, photos, out, options=options)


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


def _why(features: float, pieces: int) -> str:
    if features < _FEW_FEATURES:
        return f"they show little detail ({features:.0f} features each); avoid blur, darkness and plain walls"
    if pieces > 1:
        return f"they form {pieces} groups that do not overlap; add photos between them"
    return "they overlap too little, or were taken from one spot; walk around the subject in small steps"
