"""Structure from motion, with pycolmap."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import median

from mlx_splat.capture.pairs import choose_pairs
from mlx_splat.capture.placing import place
from mlx_splat.capture.pycolmap import pycolmap
from mlx_splat.errors import SplatError

_THREADS = min(8, os.cpu_count() or 1)  # Each thread that finds features holds a pyramid of its photo.
_FEATURE_SIDE = 2400
_SMALL_PHOTO = 1.5e6
"""Pixels. SIFT doubles smaller photos to find enough features, which takes four times as long."""
_PHOTOS_TO_CALIBRATE = 10  # Fewer than this cannot pin down a second term of distortion.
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
        # One focal length: with two, a level circle fits as well in a scene that is stretched upwards.
        model = "RADIAL" if len(group) >= _PHOTOS_TO_CALIBRATE else "SIMPLE_RADIAL"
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

    placement = place(database, photos, progress)
    placed = placement.model.num_reg_images()
    verdict = f"Only {placed} of {len(names)} photos could be placed: {_why(features, placement.pieces)}"
    if placed < max(3, _REFUSE_BELOW * len(names)):
        raise SplatError(f"{source}: {verdict}")
    (folder / "sparse/0").mkdir(parents=True)
    placement.model.write(folder / "sparse/0")
    notes = [verdict] if placed < _WARN_BELOW * len(names) else []
    if not placement.is_sound:
        notes.append(
            f"The poses explain only {placement.explained:.0%} of the matched features, and may be wrong:"
            " film at two heights, and avoid things that move"
        )
    return notes


def _why(features: float, pieces: int) -> str:
    if features < _FEW_FEATURES:
        return f"they show little detail ({features:.0f} features each); avoid blur, darkness and plain walls"
    if pieces > 1:
        return f"they form {pieces} groups that do not overlap; add photos between them"
    return "they overlap too little, or were taken from one spot; walk around the subject in small steps"
