import json
from xml.etree import ElementTree

import numpy as np
import pytest
from conftest import DATA, refusal, rows, run
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from kws.base.errors import KwsError
from kws.base.types import Hit
from kws.corpus.names import resolve_names
from kws.evaluation.matching import UNMATCHED, match
from kws.evaluation.metrics import bootstrap_mdr, summarise, sweep
from kws.evaluation.trials import Trials, compare, excerpt_seconds
from kws.formats.hits import HitTable
from kws.formats.references import Excerpt, ReferenceWord
from kws.text.keywords import Keyword


@pytest.mark.parametrize(
    ("ecf", "figures"),
    [("ecf", (35, 17, 10, 18, -36.6813, 0.2)), ("short.ecf", (25, 17, 0, 8, 0.6333, 0.6333))],
)
def test_nists_figures(shared, ecf, figures):
    case = shared / "nist/test5"
    files = [f"{case}.kwslist.xml", "--reference", f"{case}.rttm", "--ecf", f"{case}.{ecf}.xml"]
    scores = json.loads(run("score", *files, "--keywords", f"{case}.kwlist.xml", "--json"))
    keys = ("targets", "correct", "false_alarms", "misses", "atwv", "mtwv")
    assert tuple(round(scores[key], 4) for key in keys) == figures


@given(st.integers(0, 10_000))
def test_matching_is_a_maximum_matching_at_every_threshold(seed):
    random = np.random.default_rng(seed)
    groups, true_groups = random.integers(2, size=9), random.integers(2, size=7)
    middles, starts, scores = random.uniform(0, 6, 9), random.uniform(0, 5, 7), random.random(9)
    ends = starts + random.choice([0.2, 0.5, 3], 7)
    found = match(groups, middles, scores, true_groups, starts, ends)
    near = (middles[:, None] >= starts - 0.5) & (middles[:, None] <= ends + 0.5)
    allowed, paired = near & (groups[:, None] == true_groups), found != UNMATCHED
    assert allowed[paired, found[paired]].all() and len(set(found[paired])) == paired.sum()
    for above in scores >= scores[:, None]:
        best = allowed[above][linear_sum_assignment(allowed[above], maximize=True)].sum()
        assert paired[above].sum() == best


def targets(keyword, words, language="en"):
    said = [ReferenceWord("a", 1, start, start + 0.3, text) for start, text in words]
    trials = compare(HitTable.of([]), said, [Keyword(keyword)], language=language, seconds=9).trials
    return trials.targets.sum()


def test_what_counts_as_an_occurrence():
    assert (
        targets("Credit-Card", [(0, "CREDIT"), (0.8, "card,"), (5, "credit"), (5.9, "card")]) == 1
    )
    assert targets("object", [(0, "objects"), (1, "subject")]) == 0
    assert targets("21", [(0, "twenty"), (0.3, "one"), (5, "21")]) == 2
    assert targets("한국", [(0, "한국은"), (1, "한국"), (2, "대한국")], "ko") == 2
    assert targets("3개", [(0, "세개를"), (1, "3개가")], "ko") == 2


def ranked(pattern, occurrences, seconds):
    right, count = np.array([mark == "+" for mark in pattern]), len(pattern)
    scores, accepted = -np.arange(count, dtype=float), np.ones(count, bool)
    return Trials(
        ["x"], np.array([occurrences]), seconds, np.zeros(count, int), scores, accepted, right
    )


def test_figure_of_merit():
    # A quarter of an hour allows 2.5 false alarms; 1, 3 and 4 of 5 are found before each.
    assert summarise(ranked("+-++-+-+", 5, 900)).fom == pytest.approx((1 + 3 + 4 / 2) / 2.5 / 5)


def test_points_on_a_curve():
    curve = sweep(ranked("+-++--+", 5, 3600))
    assert curve.at_rate(0)[:4] == (0, 1, 0, 0.8)
    assert curve.at_rate(2.5)[:4] == (-3, 3, 1, 0.4)
    assert curve.at_mdr(0.6).threshold == -2 and curve.at_mdr(0.1) is None
    assert set(bootstrap_mdr(ranked("+-++--+", 5, 3600), 2.5, resamples=3)) == {0.4}


def test_two_channels_count_once_and_split_calls_half():
    both = [Excerpt("a", 1, 0, 60, 1), Excerpt("a", 2, 0, 60, 1)]
    assert excerpt_seconds([*both, Excerpt("b", 1, 0, 30, 0.5)]) == 75


def test_recordings_are_matched_by_the_ends_of_their_paths():
    names = resolve_names(["x/a.wav", "x/b/c.WAV", "z"], ["a", "b/c", "d/c"])
    assert names == {"x/a.wav": "a", "x/b/c.WAV": "b/c", "z": "z"}
    with pytest.raises(KwsError, match="could be"):
        resolve_names(["x/a.wav", "y/a.wav"], ["a"])


def test_hits_of_other_recordings_are_refused():
    hits = HitTable.of([Hit("b", 1, "x", 0, 1, 1, True)])
    with pytest.raises(KwsError, match="share no recording"):
        compare(hits, [ReferenceWord("a", 1, 0, 1, "x")], [Keyword("x")], language="en", seconds=9)


def test_timed_and_plain_references_agree(demo_hits):
    hits, ctm = demo_hits
    timed, plain = (
        json.loads(run("score", hits, "--reference", r, "--json")) for r in (ctm, DATA / "test.tsv")
    )
    text = (DATA / "test.tsv").read_text(encoding="utf-8")
    said = sum(map(text.count, (DATA / "keywords.txt").read_text(encoding="utf-8").splitlines()))
    assert timed == plain and timed["targets"] == said
    assert timed["mdr"] < 0.15 and timed["false_alarms"] == 0


@pytest.mark.parametrize("per_keyword", [False, True])
def test_detect_takes_back_the_threshold_that_sweep_chose(demo_hits, tmp_path, per_keyword):
    (hits, reference), saved = demo_hits, tmp_path / "chosen"
    sweeping = ["sweep", hits, "--reference", reference, "--mdr", 0.5, "-o", saved, "--json"]
    point = run(*sweeping, *["--per-keyword"] * per_keyword)
    options = (
        ["--keywords", saved] if per_keyword else ["-c", saved, "--keywords", DATA / "keywords.txt"]
    )
    run("detect", *options, DATA / "test.tsv", "-o", tmp_path / "again.tsv", "-j1")
    scores = json.loads(run("score", tmp_path / "again.tsv", "--reference", reference, "--json"))
    if per_keyword:
        assert all(each["misses"] == each["targets"] // 2 for each in scores["per_keyword"])
    else:
        assert scores["correct"] == json.loads(point)["correct"] and 0.4 < scores["mdr"] <= 0.5


def test_sweep_draws_several_systems(demo_hits, tmp_path):
    hits, reference = demo_hits
    other = tmp_path / "$other$.csv"
    run("export", hits, "--all", "-o", other)
    plots = ["--plot", tmp_path / "det.svg", "--reliability", tmp_path / "r.png"]
    assert run("sweep", hits, other, "--reference", reference, *plots).count("--threshold") == 2
    assert str(other) in "".join(ElementTree.parse(tmp_path / "det.svg").getroot().itertext())
    assert (tmp_path / "r.png").read_bytes().startswith(b"\x89PNG")


def test_errors_say_what_was_said(tmp_path):
    hits, reference, errors = (tmp_path / name for name in ("h.csv", "r.ctm", "e.tsv"))
    hits.write_text("recording,keyword,start,end,score\na,object,1,1.5,0.9\n")
    reference.write_text("a 1 1 0.5 subject\na 1 9 0.5 object\n")
    run("score", hits, "--reference", reference, "--errors", errors)
    found = [(row["kind"], row["start"], row["said"]) for row in rows(errors.read_text())]
    assert found == [("miss", "9.00", "object"), ("false alarm", "1.00", "subject")]


def test_audio_without_hits_still_counts(call, speech, tmp_path):
    hits, reference = tmp_path / "h.tsv", tmp_path / "r.txt"
    run("detect", "-k", "zebra crossing", "-k", "xylophone", call, "-o", hits)
    reference.write_text("call a zebra crossing\nunsearched xylophone\n")
    scores = json.loads(run("score", hits, "--reference", reference, "--json"))
    assert (scores["keywords"], scores["misses"]) == (2, 1)
    assert scores["hours"] == pytest.approx(len(speech) / 8000 / 3600)
    hits.with_name("h.tsv.json").write_text('{"format": 99}')
    assert "upgrade kws" in refusal("score", hits, "--reference", reference)
