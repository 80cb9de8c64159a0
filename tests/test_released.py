"""What a release stored opens in every later one, and gives the hits that it gave then."""

import json
import shutil

import pytest
from conftest import DATA, ROOT, rows, run

KEYWORDS = ["-k", "credit card", "-k", "refund", "-k", "card", "-k", "kitchen", "--all"]


@pytest.fixture
def released(tmp_path, monkeypatch):
    folder = shutil.copytree(ROOT / "tests/released/0.1.0", tmp_path / "released")
    (folder / "calls").mkdir()
    for name in ("john97-00.ogg", "john97-01.ogg"):
        shutil.copy(DATA / "test" / name, folder / "calls")
    monkeypatch.chdir(folder)
    return folder


def assert_same_hits(found, expected):
    found, expected = rows(found), rows(expected)
    scores = [[float(row.pop("score")) for row in table] for table in (found, expected)]
    assert found == expected
    assert scores[0] == pytest.approx(scores[1], abs=1e-3)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["-m", "model", "calls"], "own.tsv"),
        (["-m", "model", "calls", "--cm", "ncm-bms"], "own.ncm-bms.tsv"),
        (["-m", "model", "own.index"], "own.index.tsv"),
        (["bundled.index"], "bundled.index.tsv"),
    ],
)
def test_models_and_indexes(released, arguments, expected):
    assert_same_hits(run("detect", *KEYWORDS, *arguments), (released / expected).read_text())


def test_hits_and_their_sidecar(released):
    (released / "said.txt").write_text("john97-00 credit card\njohn97-01 refund kitchen\n")
    scores = json.loads(run("score", "own.tsv", "--reference", "said.txt", "--json"))
    assert [scores[key] for key in ("keywords", "targets", "correct")] == [4, 4, 2]
    assert scores["hours"] == pytest.approx((3.87525 + 3.348625) / 3600)
    verified = run("verify", "own.tsv", "calls", "-m", "model", "--all")
    assert_same_hits(verified, (released / "own.tsv").read_text())
