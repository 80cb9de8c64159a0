"""`kws report`: one page that holds its data, its audio and its script."""

import base64
import io
import json
import logging
import math
import re
from collections.abc import Mapping
from importlib.resources import files
from typing import IO, Any

import numpy as np
import soundfile as sf

from kws.base.errors import AudioError
from kws.base.settings import Run
from kws.base.types import SAMPLE_RATE, Floats, Hit
from kws.base.workers import run_in_workers
from kws.evaluation.display import plot_rates
from kws.evaluation.metrics import sweep
from kws.evaluation.mistakes import list_mistakes, words_around
from kws.evaluation.trials import Comparison
from kws.formats.folders import by_recording, clip_start, read_clips
from kws.formats.hits import HitTable
from kws.formats.sidecar import SearchedRecording, Sidecar

log = logging.getLogger(__name__)

MAX_CLIPS = 20_000  # about 110 MB
_LONGEST_CLIP = 20.0  # seconds; a miss in a transcript without times is a whole recording


def _mp3(samples: Floats) -> str:
    """The one small format that every browser plays. Quiet clips are made audible."""
    if not len(samples):
        return ""
    coded = io.BytesIO()
    louder = samples * (0.8 / max(float(np.abs(samples).max()), 1e-4))
    sf.write(
        coded, louder, SAMPLE_RATE, format="MP3", compression_level=0.95, bitrate_mode="VARIABLE"
    )
    return base64.b64encode(coded.getvalue()).decode()


def _encode_clips(task: tuple[SearchedRecording, list[Hit]]) -> tuple[list[str], list[str]]:
    clips: list[str] = []
    try:
        for samples in read_clips(*task):
            clips.append(_mp3(samples))
    except AudioError as error:
        lacking = [""] * (len(task[1]) - len(clips))
        return clips + lacking, [f"{error}; if it has moved, give --audio"]
    return clips, []


def _truths(hits: HitTable, comparison: Comparison | None) -> dict[Hit, dict[str, Any]]:
    """The highest-scoring hits and the misses, each with what the reference says of it."""
    rows = np.argsort(-hits.score, kind="stable")[:MAX_CLIPS].tolist()
    if len(hits) > MAX_CLIPS:
        log.warning("the page holds the %d highest-scoring of %d hits", MAX_CLIPS, len(hits))
    if comparison is None:
        return {hits[row]: {} for row in rows}
    right = dict(zip(comparison.rows.tolist(), comparison.trials.right.tolist(), strict=True))
    truths = {
        (hit := hits[row]): {
            "right": right.get(row),
            "said": words_around(comparison, *hit[:2], *hit[3:5]),
        }
        for row in rows
    }
    unproposed = [miss for miss in list_mistakes(comparison) if miss.score is None]
    for miss in unproposed[:MAX_CLIPS]:
        end = min(miss.end, miss.start + _LONGEST_CLIP)
        hit = Hit(miss.recording, miss.channel, miss.keyword, miss.start, end, -math.inf, False)
        truths[hit] = {"right": True, "said": miss.said, "score": None}
    return truths


def _evaluation(comparison: Comparison) -> dict[str, Any]:
    trials, curve = comparison.trials, sweep(comparison.trials)
    return {
        "targets": int(trials.targets.sum()),
        "keywordHours": len(trials.keywords) * trials.hours,
        "curve": [[rate, curve.at_rate(rate).mdr] for rate in plot_rates([curve], 200).tolist()],
    }


def write_report(
    file: IO[str],
    title: str,
    hits: HitTable,
    sidecar: Sidecar | None,
    searched: Mapping[str, SearchedRecording],
    comparison: Comparison | None,
    run: Run,
) -> list[str]:
    """Returns a message for each recording whose audio could not be read."""
    truths = _truths(hits, comparison)
    groups = by_recording(truths).items()
    tasks = [(searched.get(name, SearchedRecording(name, 0, name)), own) for name, own in groups]
    rows, failures = [], []
    encoded = run_in_workers(_encode_clips, tasks, run, "clips", [len(own) for _, own in tasks])
    for (_, own), (clips, failed) in zip(tasks, encoded, strict=True):
        rows += [
            hit._asdict() | truths[hit] | {"clip": clip, "clipStart": clip_start(hit)}
            for hit, clip in zip(own, clips, strict=True)
        ]
        failures += failed
    lowest_accepted = float(hits.score[hits.accepted].min()) if hits.accepted.any() else 1
    data = {
        "title": title,
        "threshold": sidecar.threshold if sidecar else lowest_accepted,
        "evaluation": comparison and _evaluation(comparison),
        "hits": rows,
    }
    parts = {
        name: (files("kws.review") / name).read_text("utf-8") for name in ("page.css", "page.js")
    }
    parts["data"] = json.dumps(data).replace("<", "\\u003c")  # so that no text can end the script
    page = (files("kws.review") / "page.html").read_text("utf-8")
    file.write(re.sub(r"\{\{(.+?)\}\}", lambda match: parts[match[1]], page))
    return failures
