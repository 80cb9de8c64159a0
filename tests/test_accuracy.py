"""The bundled model on seven minutes of hard speech. These fail if it, or the search, gets worse.

The limits lie a few errors from today's figures, so tighten them when the model improves.
"""

import json

import pytest
from conftest import run

CHAPTERS = ["1255/74899", "3660/6517", "6267/65525"]
FILES_PER_CHAPTER = 22


@pytest.fixture(scope="module")
def judged(shared, tmp_path_factory):
    """Runs a command on every candidate for the words of six letters or more that are said."""
    corpus, folder = shared / "corpora/en-test-hard", tmp_path_factory.mktemp("accuracy")
    files = [f for c in CHAPTERS for f in sorted((corpus / c).glob("*.opus"))[:FILES_PER_CHAPTER]]
    lines = map(str.split, (corpus / "reference.ctm").read_text().splitlines())
    names = {file.stem for file in files}
    words = {line[4] for line in lines if line[0] in names and len(line[4]) >= 6}
    keywords, hits = folder / "keywords.txt", folder / "hits.tsv"
    keywords.write_text("\n".join(sorted(words)))
    run("detect", "--keywords", keywords, *files, "--all", "-j1", "-o", hits)
    reference = ["--reference", corpus / "reference.ctm", "--json"]
    return lambda command, *options: json.loads(run(command, hits, *reference, *options))


def test_misses_and_false_alarms_at_the_default_threshold(judged):
    scores = judged("score")
    assert scores["targets"] > 250
    assert scores["mdr"] < 0.56
    assert scores["false_alarms"] <= 14


def test_right_candidates_rank_above_wrong_ones(judged):
    assert judged("sweep", "--fa-per-hour", 0.322)["mdr"] < 0.56
    assert judged("score")["fom"] > 0.72
