"""Nothing that the user gives is dropped, doubled or ignored."""

import json
import os
import shutil
from pathlib import Path

import click
import numpy as np
import pytest
import soundfile as sf
from conftest import DATA, ROOT, refusal, rows, run

import kws
from kws.model.folder import BUNDLED
from kws.search import keyword_search

CARD = ["detect", "-k", "credit card"]


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_unreadable_subfolder_is_named(call, monkeypatch, caplog):
    Path("private").mkdir()

    def scandir(path, real=os.scandir):  # root could read it whatever its mode
        if str(path).endswith("private"):
            raise PermissionError(13, "Permission denied", path)
        return real(path)

    monkeypatch.setattr(os, "scandir", scandir)
    assert len(rows(run(*CARD, ".", status=1))) == 1
    assert "private: Permission denied" in caplog.text


def test_every_keyword_list_counts(call, saved):
    lists = ["--keywords", saved("a.txt", "credit"), "--keywords", saved("b.txt", "card")]
    assert [row["keyword"] for row in rows(run("detect", *lists, call))] == ["credit", "card"]


def test_every_file_of_marks_counts(call, saved):
    run("detect", "-k", "credit", "-k", "card", call, "-o", "h.tsv")
    header, first, second = Path("h.tsv").read_text().replace("accepted", "mark").splitlines()
    one, two = saved("1.tsv", f"{header}\n{first}"), saved("2.tsv", f"{header}\n{second}")
    sweeping = ["sweep", "h.tsv", "--json", "--marks", one, "--marks"]
    assert json.loads(run(*sweeping, two))["correct"] == 2
    assert "both right and wrong" in refusal(*sweeping, saved("3.tsv", one.read_text()[:-3] + "no"))


def test_option_that_takes_one_file_refuses_two(call, saved):
    with pytest.raises(click.UsageError, match="--lexicon is given 2 times"):
        run(*CARD, call, "--lexicon", saved("a.dic", "a AH"), "--lexicon", saved("b.dic", "b B"))


def test_a_tables_threshold_holds_when_the_keyword_is_typed_too(call, saved):
    table = saved("k.csv", "keyword,threshold\ncredit card,0.99999\n")
    assert [r["accepted"] for r in rows(run(*CARD, "--keywords", table, "--all", call))] == ["no"]
    other = saved("other.csv", "keyword,threshold\nCredit-Card,0.1\n")
    assert "another threshold" in refusal(*CARD, "--keywords", table, "--keywords", other, call)


@pytest.mark.parametrize("name", ["one", "three"])
def test_spans_of_one_file_in_two_manifests(call, speech, saved, name):
    sf.write(call, np.tile(speech, 3), 8000)
    first = saved("a.csv", "id,audio,start,end\none,call.wav,0,3.8\n")
    second = saved("b.csv", f"id,audio,start,end\n{name},call.wav,8,11.5\n")
    assert [float(row["start"]) // 4 for row in rows(run(*CARD, first, second))] == [0, 2]
    for manifest in (first, second):
        run("index", manifest, "-o", "i")
    assert [float(row["start"]) // 4 for row in rows(run(*CARD, "i"))] == [0, 2]


def test_one_file_under_several_spellings_is_one_recording(call, saved):
    Path("link.wav").symlink_to(call)
    saved("call.txt", "credit card")
    spellings = ["./call.wav", call, "call.wav", ".", f"../{call.parent.name}"]
    for inputs in (spellings, spellings[::-1]):
        assert [row["recording"] for row in rows(run(*CARD, *inputs))] == ["call.wav"]
    for spelling in spellings:
        run("index", spelling, "-o", "i")
    assert len(rows(run(*CARD, "i"))) == len(rows(run(*CARD, "i", call))) == 1
    assert len(run("align", call, "call.wav").splitlines()) == 2


@pytest.mark.parametrize("twins", [False, True])
def test_a_manifests_channel_is_the_one_searched(call, speech, saved, twins, caplog):
    right = np.pad(speech, (0, 24_000))
    sf.write(call, np.column_stack([right if twins else np.roll(right, 24_000), right]), 8000)
    manifest = saved("m.csv", "audio,channel\ncall.wav,2\n")
    run("index", manifest, "-o", "i")
    for source in (manifest, "i"):
        assert [row["channel"] for row in rows(run(*CARD, source))] == ["2"]
    run(*CARD, saved("m.csv", "audio,channel\ncall.wav,3\n"), status=1)
    assert "has no channel 3" in caplog.text


def test_lexicon_as_a_setting(call, saved):
    lexicon = saved(
        "lexicon.txt", "plastic K R EH D IH T K AA R D\n"
    )  # named as the model's own was
    assert len(rows(run("detect", "-k", "plastic", "--set=text.lexicon=lexicon.txt", call))) == 1
    assert len(kws.Spotter("plastic", settings={"text.lexicon": str(lexicon)}).spot(call)) == 1


@pytest.mark.parametrize(
    "command",
    [
        "verify h.tsv call.wav --set confidence.f_cm=-3",
        "verify h.tsv call.wav -c f.yaml",
        "verify h.tsv call.wav --set search.margin=3",
        "detect -k card call.wav --cm rlj --set bms.count=3",
        "detect -k card call.wav --cm rlj --set search.scorer=network",
        "detect -k card call.wav --set search.gmm_margin=3",
        "detect -k card call.wav --set train.states=99",
        "index call.wav -o i --set confidence.threshold=0.9",
        "score h.tsv --reference call.txt --set confidence.threshold=0.9",
        "align call.wav --set text.lexicon=call.txt",
        "train call.wav -o m --set network.width=64",
    ],
)
def test_a_setting_that_cannot_be_honoured_is_an_error(call, saved, command):
    saved("call.txt", "call card")
    saved("f.yaml", "confidence.f_cm: -3")
    run(*CARD, call, "-o", "h.tsv")
    assert "has no effect" in refusal(*command.split())


def test_one_file_of_settings_still_serves_every_command(call, saved):
    everything = saved("all.yaml", run("config", "-c", ROOT / "configs/small.yaml"))
    assert run(*CARD, call, "-c", everything) == run(*CARD, call)
    assert run("vad", call, "-c", ROOT / "configs/paper.yaml") == run("vad", call)


def test_a_phrase_given_by_its_phones_is_still_a_phrase(speech):
    [card] = kws.Spotter("card").spot(speech, rate=8000)
    quiet = np.random.default_rng(0).normal(0, 5e-4, 3600)
    paused = np.insert(speech, round(card.start * 8000), quiet)
    [given] = kws.Spotter([f"credit card /K R EH D {v} T K AA R D/" for v in ("AH", "IH")]).spot(
        paused, rate=8000
    )
    [plain] = kws.Spotter("credit card").spot(paused, rate=8000)
    assert given[3:6] == pytest.approx(plain[3:6], abs=0.04)


@pytest.mark.parametrize("per_keyword", [False, True])
def test_a_saved_threshold_carries_the_settings_that_it_was_chosen_under(call, saved, per_keyword):
    odd = ["--cm=rlj-bms", "--set=confidence.f_cm=-2", "--set=search.word_fillers=no"]
    run(*CARD, call, *odd, "--set=bms.count=2", "--all", "-o", "h.tsv")
    sweeping = ["sweep", "h.tsv", "--reference", saved("r.txt", "call credit card"), "-o", "chosen"]
    run(*sweeping, *["--per-keyword"] * per_keyword)
    again = run(*CARD, call, "--all", "--keywords" if per_keyword else "-c", "chosen")
    scores = [[row["score"] for row in rows(hits)] for hits in (again, Path("h.tsv").read_text())]
    assert scores[0] == scores[1] != []


@pytest.mark.parametrize("name", ["network.npz", "network-rivals.npz", "network-calibration.npz"])
def test_a_file_of_another_model_is_refused(call, name):
    model = shutil.copytree(BUNDLED, Path("model"))
    shutil.copy(ROOT / "tests/released/0.1.0/model" / name, model)
    assert "of another model" in refusal(*CARD, "-m", model, call)


def test_a_long_list_is_built_in_parts_that_find_the_same(monkeypatch):
    searching = ["detect", "--keywords", DATA / "keywords.txt", DATA / "test.tsv", "--all", "-j1"]
    whole = run(*searching)
    monkeypatch.setattr(keyword_search, "_NODES_AT_ONCE", 10)
    assert run(*searching, "--threshold=0.5") == whole and len(rows(whole)) > 20
