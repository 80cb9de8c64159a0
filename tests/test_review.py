import csv
import json
import shutil
from xml.etree import ElementTree

import pytest
import soundfile as sf
from conftest import rows, run
from playwright.sync_api import expect, sync_playwright
from praatio import textgrid

from kws.formats.hits import read_hits

NASTY = '=credit </script><img src=x onerror="window.hacked=1"> {{data}}'


@pytest.fixture
def nasty_hits(call, tmp_path):
    keywords = ["-k", f"{NASTY.replace('/', '')} /K R EH D IH T K AA R D/", "-k", "card"]
    run("detect", *keywords, call, "-o", tmp_path / "hits.tsv")
    return tmp_path / "hits.tsv"


@pytest.mark.parametrize("name", ["a.tsv", "a.csv", "a.jsonl"])
def test_tables_read_back_the_same(nasty_hits, name):
    run("export", nasty_hits, "-o", nasty_hits.with_name(name))
    assert list(read_hits(nasty_hits.with_name(name))) == list(read_hits(nasty_hits))


def test_csv_holds_no_formula(nasty_hits):
    cells = [
        row[2] for row in csv.reader(run("export", nasty_hits, "--format", "csv").splitlines())
    ]
    assert cells[1].startswith("'=credit")


def test_ctm_textgrid_labels_and_clips(nasty_hits, tmp_path):
    phrase, card = read_hits(nasty_hits)
    fields = run("export", nasty_hits, "--format", "ctm").splitlines()[1].split()
    assert fields[2:5] == [f"{card.start:.2f}", f"{card.end - card.start:.2f}", "card"]
    out = tmp_path / "out"
    for form in ("textgrid", "audacity", "clips"):
        run("export", nasty_hits, "--format", form, "-o", out)
    tiers = textgrid.openTextgrid(str(out / "call.hits.TextGrid"), False).tiers
    assert [tuple(t.entries[0]) for t in tiers] == [
        (h.start, h.end, h.keyword) for h in (phrase, card)
    ]
    start, end, _ = (out / "call.labels.txt").read_text().splitlines()[1].split("\t")
    assert (float(start), float(end)) == (card.start, card.end)
    [clip] = (out / "card").iterdir()
    assert sf.info(clip).duration == pytest.approx(card.end - card.start + 1)


def test_kwslist_has_one_boundary_though_thresholds_differ(tmp_path):
    lines = [
        "recording,keyword,start,end,score,accepted",
        "d/a.wav,x,1,2,0.3,yes",
        "d/a.wav,y,1,2,0.8,no",
    ]
    (tmp_path / "h.csv").write_text("\n".join(lines))
    yes, no = ElementTree.fromstring(run("export", tmp_path / "h.csv", "--format", "kwslist")).iter(
        "kw"
    )
    assert (yes.get("file"), yes.get("decision"), no.get("decision")) == ("a", "YES", "NO")
    assert float(yes.get("score")) > float(no.get("score"))


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        page, problems = playwright.chromium.launch(executable_path=chromium).new_page(), []
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda r: r.url.startswith(("file:", "blob:")) or problems.append(r.url))
        yield page
        assert not problems


def test_report_filters_and_follows_the_slider(page, demo_hits, tmp_path):
    hits, reference = demo_hits
    run("report", hits, "--reference", reference, "-o", tmp_path / "r.html", "-j1")
    page.goto((tmp_path / "r.html").as_uri())
    scores = json.loads(run("score", hits, "--reference", reference, "--json"))
    expect(page.locator("#summary")).to_contain_text(f"{scores['mdr']:.1%} missed")
    expect(page.locator("#det")).to_be_visible()
    page.select_option("#keyword", "refund")
    refunds = [hit for hit in read_hits(hits) if hit.keyword == "refund"]
    expect(page.locator("li")).to_have_count(len(refunds))
    # A decoder's delay would shift the marked stretch off the keyword.
    best = max(refunds, key=lambda hit: hit.score)
    seconds = page.locator("li:first-child canvas[data-seconds]").get_attribute("data-seconds")
    assert float(seconds) == pytest.approx(best.end - best.start + 1, abs=0.03)
    page.select_option("#keyword", "")
    page.select_option("#show", "misses")
    page.locator("#threshold").press("End")
    expect(page.locator("li")).to_have_count(scores["targets"] - 1)


def test_marks_made_by_keyboard_tune_a_threshold(page, demo_hits, tmp_path):
    hits, _ = demo_hits
    run("report", hits, "-o", tmp_path / "r.html", "-j1")
    page.goto((tmp_path / "r.html").as_uri())
    page.select_option("#order", "score")
    for key in ["y", "y", "n", "n", "ArrowUp", "u"]:
        page.keyboard.press(key)
    page.reload()
    expect(page.locator("#summary")).to_contain_text("2 right, 1 wrong")
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as(tmp_path / "marks.tsv")
    point = json.loads(run("sweep", hits, "--marks", tmp_path / "marks.tsv", "--json"))
    assert point["threshold"] == sorted(float(row["score"]) for row in rows(hits.read_text()))[-2]


def test_text_stays_text_in_the_report(page, call, tmp_path):
    (tmp_path / "h.tsv").write_text(
        f"recording\tkeyword\tstart\tend\tscore\n{call}\t{NASTY}\t1\t2\t1\n"
    )
    run("report", tmp_path / "h.tsv")
    page.goto((tmp_path / "h.html").as_uri())
    expect(page.locator("li .keyword")).to_have_text(NASTY)
    assert page.evaluate("window.hacked") is None
