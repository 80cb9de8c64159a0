"""Only a file of the kind being written is ever replaced, and by one run at a time."""

import os
import resource
import shutil
import stat
import subprocess
from xml.etree import ElementTree

import pytest
import soundfile as sf
from conftest import DATA, KWS, ROOT, SMALL, process, refusal, rows, run

from kws.base.files import writing

SETTINGS = [f"--set={key}={value}" for key, value in SMALL.items()]


@pytest.fixture
def work(call, saved, monkeypatch):
    monkeypatch.chdir(call.parent)
    saved("call.txt", "my credit card\n")
    saved("r.ctm", "call 1 1.98 0.39 credit 0.9\ncall 1 2.37 0.3 card 0.8\n")
    run("detect", "-k", "card", "--all", "call.wav", "-o", "h.tsv")
    return call.parent


WRITERS = [
    *(f"detect -k card call.wav --format {form} -o" for form in ("tsv", "csv", "jsonl", "ctm")),
    "verify h.tsv call.wav -o",
    "export h.tsv --format kwslist -o",
    "vad call.wav -o",
    "align call.wav -o",
    "keywords --fewest-phones 1 call.wav -o",
    "score h.tsv --reference r.ctm -o",
    "score h.tsv --reference r.ctm --json -o",
    "score h.tsv --reference r.ctm --errors",
    "sweep h.tsv --reference r.ctm -o",
    "sweep h.tsv --reference r.ctm --per-keyword -o",
    "report h.tsv -o",
]


@pytest.mark.parametrize("command", WRITERS)
def test_a_command_replaces_its_own_kind_and_no_other(work, saved, command):
    shutil.copytree(ROOT / "tests/released/0.1.0", "released")
    shutil.copy(DATA / "test/john97-00.ogg", "first.ogg")
    saved("notes.txt", "hello there\nhow are you\n")
    saved("my.yaml", "confidence:\n  threshold: 0.7\n")
    saved("marks.tsv", "recording\tchannel\tkeyword\tstart\tend\tscore\tmark\n")
    others = ["first.ogg", "notes.txt", "my.yaml", "marks.tsv", "r.ctm", "h.tsv.json"]
    others += ["released/model/model.yaml", "released/model/gmm.npz"]
    others += ["released/own.index/catalogue.jsonl", "released/own.index/index.yaml"]
    for other in others:
        before = (work / other).read_bytes()
        assert refusal(*command.split(), other).startswith(f"{other}: ")
        assert (work / other).read_bytes() == before
    run(*command.split(), "own")
    (work / "own").chmod(0o600)
    first = (work / "own").stat().st_ino
    run(*command.split(), "own")
    assert (work / "own").stat().st_ino != first
    assert stat.S_IMODE((work / "own").stat().st_mode) == 0o600


@pytest.mark.parametrize("suffix", ["png", "svg", "pdf"])
def test_a_plot_replaces_only_a_plot(work, saved, suffix):
    sweeping = ["sweep", "h.tsv", "--reference", "r.ctm", "--plot"]
    assert "is not a plot" in refusal(*sweeping, saved(f"scan.{suffix}", "%PDF-1.7 <svg/>"))
    assert run(*sweeping, f"p.{suffix}") == run(*sweeping, f"p.{suffix}")


def test_folders_of_outputs_keep_other_peoples_files(work, saved):
    for command, name in [
        ("features call.wav", "call.npy"),
        ("export h.tsv --format textgrid", "call.hits.TextGrid"),
        ("export h.tsv --format audacity", "call.labels.txt"),
    ]:
        assert run(*command.split(), "-o", "own") == run(*command.split(), "-o", "own")
        saved(f"theirs/{name}", "mine")
        assert "exists and is not" in refusal(*command.split(), "-o", "theirs")


def test_inputs_of_the_right_kind_are_not_replaced_either(work, saved):
    sweeping = ["sweep", "h.tsv", "--reference", "r.ctm", "-o", "t.yaml"]
    run(*sweeping)
    assert "is also an input" in refusal(*sweeping, "-c", "t.yaml")
    assert "is also an input" in refusal("verify", "h.tsv", "call.wav", "-o", "h.tsv")
    saved("call.txt", "credit\ncard\n")
    assert "is also an input" in refusal("keywords", work, "-o", "call.txt")


def test_a_sidecar_does_not_replace_a_manifest(work, saved):
    saved("calls.json", '{"audio": "call.wav"}')
    assert "is not a sidecar" in refusal("detect", "-k", "card", "call.wav", "-o", "calls")


def test_folders_that_are_not_ours_are_refused(work, saved):
    saved("net/model.yaml", "layers: 12\n")
    assert "is not a model" in refusal("train", "call.wav", "-o", "net")
    assert "is not an index" in refusal("index", "call.wav", "-o", "net")


@pytest.mark.parametrize("command", ["detect -k card", "index", "vad"])
def test_two_runs_with_one_output_are_kept_apart(work, command):
    first = [*KWS, *command.split(), "-", "-o", "out"]
    with subprocess.Popen(first, stdin=subprocess.PIPE) as child:
        child.stdin.write(bytes(200_000))  # returns once it is reading, and so holds the lock
        child.stdin.flush()
        assert "another kws is writing it" in refusal(*command.split(), "call.wav", "-o", "out")
        assert "another kws is writing it" in refusal("train", "call.wav", "-o", "out")
    assert child.returncode == 0 and not list(work.glob(".*"))


def test_a_private_model_and_its_files_stay_private(tmp_path):
    model = shutil.copytree(ROOT / "tests/released/0.1.0/model", tmp_path / "m")
    for path, mode in ((model, 0o700), (model / "gmm.npz", 0o600)):
        path.chmod(mode)
    run("train", DATA / "test.tsv", *SETTINGS, "--language", "letters", "-j1", "-o", model)
    assert [stat.S_IMODE(p.stat().st_mode) for p in (model, model / "gmm.npz")] == [0o700, 0o600]


def test_failed_write_keeps_the_old_file(saved):
    path = saved("out.txt", "old")
    with pytest.raises(ZeroDivisionError), writing(path) as file:
        file.write(f"{1 / 0}")
    assert [p.read_text() for p in path.parent.iterdir()] == ["old"]


def test_full_disk_while_writing_clips(work):
    def fill():
        resource.setrlimit(resource.RLIMIT_FSIZE, (999, 999))

    result = process("export", "h.tsv", "--format=clips", "-o", "clips", preexec_fn=fill, text=True)
    assert result.returncode == 1 and "too large" in result.stderr
    assert "Traceback" not in result.stderr and not list(work.glob("clips/*/*"))


def test_sidecar_of_other_hits_is_not_trusted(work, saved):
    scoring = ["score", "h.tsv", "--reference", "r.ctm"]
    expected, (header, *lines) = run(*scoring), (work / "h.tsv").read_text().splitlines()
    saved("h.tsv", "\r\n".join([header, *reversed(lines)]).replace("\t", ";"), "utf-16")
    assert run(*scoring) == expected
    saved("h.tsv", run("detect", "-k", "credit", "call.wav"))
    assert "give --keywords" in refusal(*scoring)
    assert "| credit " in run(*scoring, "--keywords", saved("k.txt", "credit"), "--hours", 1)


def test_clips_are_not_cut_from_replaced_audio(work, speech, caplog):
    os.utime("call.wav", (0, 0))
    run("export", "h.tsv", "--format=clips", "-o", "touched")
    sf.write("call.wav", speech[::-1], 8000)
    run("export", "h.tsv", "--format=clips", "-o", "replaced", status=1)
    run("report", "h.tsv", "--audio", ".", status=1)
    assert caplog.text.count("no longer the audio that was searched") == 2
    assert list(work.glob("touched/*/*")) and not (work / "replaced").exists()


def test_a_file_name_that_is_not_utf8(work):
    (work / "odd").mkdir()
    shutil.copy("call.wav", b"odd/caf\xe9\x01.wav")
    run("index", "odd", "-o", "i")
    for source in ("odd", "i"):
        run("detect", "-k", "card", source, "-o", "odd.tsv")
        [row] = rows((work / "odd.tsv").read_text("utf-8"))
        [hit] = ElementTree.fromstring(run("export", "odd.tsv", "--format=kwslist")).iter("kw")
        assert (row["recording"], hit.get("file")) == (r"odd/caf\xe9\x01.wav", r"caf\xe9\x01")
        run("export", "odd.tsv", "--format=clips", "-o", source + ".clips")
        assert len(list(work.glob(f"{source}.clips/card/*.wav"))) == 1
