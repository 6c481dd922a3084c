"""Which photos to match against each other, so that the cost grows with their count and not its square."""

from collections.abc import Callable

import numpy as np

_FOLLOWING, _MOST_ALIKE = 3, 7
_WORDS, _SAMPLED_PHOTOS, _SAMPLED_FEATURES = 64, 100, 300


def choose_pairs(count: int, descriptors: Callable[[int], np.ndarray]) -> list[tuple[int, int]]:
    """Pair each photo with the next few, and with those that look most like it, which closes loops.

    `descriptors(i)` gives photo i's SIFT descriptors (N, 128).
    """
    words = _vocabulary(count, descriptors)
    signatures = np.stack([_vlad(descriptors(i).astype(np.float32), words) for i in range(count)])
    likeness = signatures @ signatures.T
    pairs = set()
    for i in range(count):
        likeness[i, max(0, i - _FOLLOWING) : i + _FOLLOWING + 1] = -np.inf
        others = [
            *range(i + 1, min(count, i + _FOLLOWING + 1)),
            *np.argsort(-likeness[i])[:_MOST_ALIKE].tolist(),
        ]
        pairs |= {(min(i, j), max(i, j)) for j in others if j != i}
    return sorted(pairs)


def _vocabulary(count: int, descriptors: Callable[[int], np.ndarray]) -> np.ndarray:
    """(W, 128) typical descriptors, by a few rounds of k-means on a sample."""
    random = np.random.default_rng(0)
    photos = random.permutation(count)[:_SAMPLED_PHOTOS].tolist()
    drawn = [random.permutation(descriptors(i))[:_SAMPLED_FEATURES] for i in photos]
    sample = np.concatenate(
        [np.zeros((1, 128)), *drawn], dtype=np.float32
    )  # Never empty, even for blank photos.
    words = random.permutation(sample)[:_WORDS]
    for _ in range(8):
        members = _members(sample, words)
        words = members @ sample / np.maximum(members.sum(axis=1, keepdims=True), 1)
    return words


def _members(features: np.ndarray, words: np.ndarray) -> np.ndarray:
    """(W, N), 1 where the word is the feature's nearest."""
    nearest = np.argmax(features @ words.T - np.square(words).sum(axis=1) / 2, axis=1)
    return np.equal.outer(np.arange(len(words)), nearest).astype(np.float32)


def _vlad(features: np.ndarray, words: np.ndarray) -> np.ndarray:
    """A photo's signature (W × 128,): for each word, the direction in which its features differ from it."""
    members = _members(features, words)
    residuals = members @ features - members.sum(axis=1, keepdims=True) * words
    return (residuals / np.maximum(np.linalg.norm(residuals, axis=1, keepdims=True), 1e-6)).ravel()
