"""Figures as pictures, in any format that matplotlib writes."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from statistics import NormalDist

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kws.base.errors import KwsError
from kws.base.files import replacing
from kws.base.types import Floats
from kws.evaluation.display import plot_rates
from kws.evaluation.metrics import Curve
from kws.evaluation.trials import Trials
from kws.formats.outputs import PLOT, check_replaceable

_MDR_TICKS = np.array([1, 2, 5, 10, 20, 40, 60, 80, 90, 95])
_RELIABILITY_EDGES = (0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98)


@contextmanager
def picture(path: Path, title: str, x_label: str, y_label: str) -> Iterator[Axes]:
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise KwsError(f"{path}: a plot's name must end in .png, .svg or .pdf")
    check_replaceable(path, PLOT)
    with matplotlib.rc_context({"text.parse_math": False, "svg.fonttype": "none"}):
        figure = Figure(figsize=(6.4, 4.6), dpi=110, layout="constrained")
        axes = figure.add_subplot(title=title, xlabel=x_label, ylabel=y_label)
        axes.grid(alpha=0.3)
        yield axes
        if axes.get_legend_handles_labels()[0]:
            axes.legend()
        with replacing(path) as scratch:
            figure.savefig(scratch)


def _normal_deviates(rates: Floats) -> Floats:
    return np.array([NormalDist().inv_cdf(rate) for rate in np.clip(rates, 0.005, 0.995)])


def plot_det(path: Path, curves: Mapping[str, Curve], title: str = "") -> None:
    """Misses on a normal-deviate scale, against false alarms on a log scale."""
    rates = plot_rates(curves.values(), 400)
    with picture(path, title, "false alarms per keyword per hour", "missed detections (%)") as axes:
        for name, curve in curves.items():
            misses = np.array([curve.at_rate(rate).mdr for rate in rates])
            axes.semilogx(rates, _normal_deviates(misses), label=name)
        limits = axes.get_ylim()
        axes.set_yticks(_normal_deviates(_MDR_TICKS / 100), map(str, _MDR_TICKS))
        axes.set_ylim(limits[0] - 0.2, limits[1] + 0.2)
        axes.xaxis.set_major_formatter("{x:g}")


def plot_reliability(path: Path, systems: Mapping[str, Trials]) -> None:
    """How often hits are right, against the probability that they were given."""
    with picture(path, "Reliability", "mean score", "share of hits that are right") as axes:
        axes.plot([0, 1], [0, 1], color="grey", linestyle=":")
        for name, trials in systems.items():
            if not ((trials.score >= 0) & (trials.score <= 1)).all():
                raise KwsError(f"{name}: its scores are not probabilities")
            bins = np.unique(np.digitize(trials.score, _RELIABILITY_EDGES), return_inverse=True)[1]
            counts = np.bincount(bins)
            scores, shares = (np.bincount(bins, v) / counts for v in (trials.score, trials.right))
            errors = np.sqrt(shares * (1 - shares) / counts)
            axes.errorbar(scores, shares, errors, marker="o", capsize=3, label=name)
