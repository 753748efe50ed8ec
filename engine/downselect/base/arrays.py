"""Small array helpers: ragged rows, stable hashes and seeds."""

import hashlib
from collections.abc import Iterable

import numpy as np

DIGEST_LENGTH = 16  # hexadecimal digits: 64 bits, so that no two digests meet by chance


def offsets(counts: np.ndarray) -> np.ndarray:
    """Where each of the consecutive runs of these lengths starts, and then where the last ends."""
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])


def spans(starts: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The positions `starts[r]:starts[r + 1]` for each r in `rows`, joined."""
    counts = starts[rows + 1] - starts[rows]
    ends = offsets(counts)
    return np.repeat(starts[rows] - ends[:-1], counts) + np.arange(ends[-1])


def run_sums(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The wrapping sum of each run `starts[i]:starts[i + 1]` of 64-bit hashes."""
    totals = np.concatenate([np.zeros(1, np.uint64), np.cumsum(values, dtype=np.uint64)])
    return np.diff(totals[starts])


def mix(values: np.ndarray, salt: int = 0) -> np.ndarray:
    """Scramble 64-bit integers (the splitmix64 finaliser), so that sums of them rarely collide."""
    x = values.astype(np.uint64) + np.uint64((0x9E3779B97F4A7C15 * (salt + 1)) % 2**64)
    x ^= x >> np.uint64(30)
    x *= np.uint64(0xBF58476D1CE4E5B9)
    x ^= x >> np.uint64(27)
    x *= np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


def text_hash(text: str) -> int:
    """A 64-bit hash that is the same in every process."""
    return int.from_bytes(hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest())


def digest(parts: Iterable[np.ndarray | str]) -> str:
    """A hash of arrays and texts, in their order, that is the same in every process."""
    hasher = hashlib.blake2b(digest_size=DIGEST_LENGTH // 2)
    for part in parts:
        if isinstance(part, str):
            part = np.frombuffer(part.encode(errors="backslashreplace"), np.uint8)
        hasher.update(f"{part.dtype} {part.shape}".encode())
        hasher.update(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
    return hasher.hexdigest()


def fold(key: int, *names: int | str) -> int:
    """An independent random key, derived from `key` and `names`."""
    return text_hash(repr((int(key), *map(str, names)))) % 2**31


def best_first(scores: np.ndarray, count: int | None = None) -> np.ndarray:
    """Positions of the `count` highest scores, highest first. Ties keep their order."""
    return np.argsort(-scores, kind="stable")[:count]


def frozen(array: np.ndarray) -> np.ndarray:
    """The same array, made read-only."""
    array.flags.writeable = False
    return array
