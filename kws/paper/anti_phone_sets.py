"""Choosing each phone's anti-phones: the Background Model Set and its controls."""

import numpy as np

from kws.base.settings import Bms
from kws.base.types import Floats, Ints

_SMALLEST_DISTANCE = 1e-9


def background_model_set(distances: Floats, client: int, pool: Ints, size: int) -> Ints:
    """Equation (11). `pool` is in order of distance from `client`.

    Start with the nearest. Then add the j that maximises the mean, over the chosen b, of
    d(b, j) / d(client, j): near the client, yet far from those already chosen.
    """
    chosen, rest = [pool[0]], list(pool[1:])
    while rest and len(chosen) < size:
        spread = distances[np.ix_(chosen, rest)].mean(axis=0)
        ratios = spread / np.maximum(distances[client, rest], _SMALLEST_DISTANCE)
        chosen.append(rest.pop(int(ratios.argmax())))
    return np.array(chosen)


def anti_phone_sets(distances: Floats, settings: Bms, seed: int = 0) -> list[Ints]:
    """For each phone, its anti-phones in the order chosen. No set is empty.

    The paper stops at half the pool. So a count of k takes its pool from the nearest 2k, and a
    threshold keeps half of the phones that lie within it.
    """
    random = np.random.default_rng(seed)
    sets = []
    for client, row in enumerate(distances):
        order = np.argsort(row, kind="stable")
        others = order[order != client] if len(row) > 1 else order
        within = int((row[others] <= settings.threshold).sum())
        pool = max(1, within) if settings.threshold else 2 * settings.count
        size = (pool + 1) // 2
        match settings.selection:
            case "bms":
                sets.append(background_model_set(distances, client, others[:pool], size))
            case "nearest":
                sets.append(others[:size])
            case "random":
                sets.append(random.permutation(others)[:size])
            case "all":
                sets.append(others)
    return sets
