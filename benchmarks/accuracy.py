"""The bundled model beside PocketSphinx, on the same audio and keywords.

python benchmarks/accuracy.py CORPORA WORK
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from conditions import Condition, conditions
from measuring import judged, kws_hits, misses, peer_hits

from kws.base.types import PAPER_RATE
from kws.evaluation.display import table
from kws.evaluation.metrics import bootstrap_mdr, summarise, sweep
from kws.evaluation.plots import plot_det, plot_reliability
from kws.evaluation.trials import Trials

OF_EFFORTS = ("call", "call-short", "names")  # PocketSphinx lacks many of their words


def row(name: str, ours: Trials, peers: Trials) -> list[object]:
    low, high = np.percentile(bootstrap_mdr(ours, PAPER_RATE), [2.5, 97.5])
    untuned = summarise(ours)
    ranked = [misses(peers), f"{misses(ours)} [{100 * low:.0f}, {100 * high:.0f}]"]
    return [name, untuned.targets, *ranked, f"{untuned.mdr:.1%}", f"{untuned.fa_per_kw_hr:.3f}"]


def wake_misses(wake: Trials, impostors: Trials) -> str:
    """At the lowest threshold that allows one false alarm in other speech."""
    false_scores = [*np.sort(impostors.score[~impostors.right])[::-1], -np.inf, -np.inf]
    return f"{1 - (wake.right & (wake.score > false_scores[1])).sum() / wake.targets.sum():.1%}"


def main(corpora: Path, work: Path) -> None:
    def both(condition: Condition) -> tuple[Trials, Trials]:
        ours, peers = kws_hits(condition, work), peer_hits(condition, work)
        return judged(ours, condition), judged(peers, condition)

    clean, *others, wake = conditions(corpora, work)
    results = {
        condition.name: both(condition)
        for condition in [clean, *others]
        if condition.name not in OF_EFFORTS
    }
    header = ["set", "targets", "PocketSphinx", "kws", "untuned MDR", "untuned FA/KW/HR"]
    print(table(header, [row(name, *pair) for name, pair in results.items()]))

    ours, peers = (misses(trials, rate=20) for trials in results["fsdd"])
    print(f"\nfsdd at 20 FA/KW/HR: kws {ours}, PocketSphinx {peers}")
    impostors = both(replace(clean, name="wake-impostors", keywords=wake.keywords))
    ours, peers = map(wake_misses, both(wake), impostors)
    print(f"wake: kws {ours}, PocketSphinx {peers}")

    systems = [
        (i, system, name)
        for name in ("clean", "hard")
        for i, system in enumerate(("kws", "PocketSphinx"))
    ]
    plot_det(work / "det.png", {f"{s}, {name}": sweep(results[name][i]) for i, s, name in systems})
    shown = ("clean", "hard", "clean-short")
    plot_reliability(work / "reliability.png", {name: results[name][0] for name in shown})


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
