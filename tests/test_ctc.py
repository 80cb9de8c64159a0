"""The search of CTC posteriors against enumeration of every path."""

import re
from itertools import groupby, product

import numpy as np
import pytest

import kws
from kws.recogniser.automata import SpellingModel
from kws.recogniser.ctc_forward import match, word_ends
from kws.recogniser.posteriors import Posteriors, greedy_words, read_posteriors
from kws.recogniser.vocabulary import Vocabulary
from kws.spotting.ctc_queries import make_ctc_queries
from kws.spotting.queries import make_queries
from kws.text.keywords import parse_keyword

SUBWORDS = Vocabulary("subwords", ("", " a", " ab", "b", "ba", " ", "a"), 100, 8, True)
LETTERS = Vocabulary("letters", (" ", "A", "", "B"), 100, 2, True)
WHOLE_WORD = {"is_stem": False, "has_spaces": True}


def random_posteriors(vocabulary, seed, frames):
    dense = np.random.default_rng(seed).dirichlet(np.ones(len(vocabulary.tokens)), frames)
    return Posteriors.of(1, 0, dense), dense.astype(np.float16).astype(float)


def weights(posteriors, vocabulary, automaton):
    lattice, spellings = posteriors.lattice, vocabulary.spellings
    return match(lattice, spellings, word_ends(lattice, spellings), automaton)


def transcripts(vocabulary, dense):
    for path in product(range(dense.shape[1]), repeat=len(dense)):
        text = "".join(vocabulary.tokens[token] for token, _ in groupby(path)).lower()
        yield " ".join(text.split()), dense[np.arange(len(path)), path].prod()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("vocabulary", "frames"), [(SUBWORDS, 5), (LETTERS, 7)], ids=["sub", "char"]
)
def test_exact_weight_is_the_expected_count_of_the_keyword(vocabulary, frames, seed):
    posteriors, dense = random_posteriors(vocabulary, seed, frames)
    every = list(transcripts(vocabulary, dense))
    for keyword, is_stem in product(["a", "ab", "abb", "aba", "a b", "ab a"], [False, True]):
        pattern = re.compile(f"(?= {keyword}{'' if is_stem else ' '})")
        truth = sum(p * len(pattern.findall(f" {text} ")) for text, p in every)
        chain = vocabulary.spell(keyword)
        automaton = SpellingModel(vocabulary).exact(chain, is_stem=is_stem, has_spaces=True)
        assert weights(posteriors, vocabulary, automaton).real.sum() == pytest.approx(
            truth, rel=0.01
        )


def certain(vocabulary, tokens):
    return Posteriors.of(
        1, 0, np.eye(len(vocabulary.tokens))[list(map(vocabulary.tokens.index, tokens))]
    )


def test_a_match_knows_where_it_began():
    heard = certain(SUBWORDS, ["", " a", "", "", " a", " a", "", "ba", "", " ab"])
    automaton = SpellingModel(SUBWORDS).exact(SUBWORDS.spell("aba"), **WHOLE_WORD)
    assert weights(heard, SUBWORDS, automaton).tolist() == [0] * 7 + [1 + 4j, 0, 0]
    assert [text for *_, text in greedy_words(heard, SUBWORDS)] == ["a", "aba", "ab"]


@pytest.mark.parametrize(
    ("written", "weight"), [("ab", 1), ("a b", 0.05), ("abb", 0.004), ("aab", 0.02)]
)
def test_near_spellings_pay_for_each_edit(written, weight):
    """A letter too many may be either of a doubled pair."""
    heard = certain(LETTERS, [token for letter in written.upper() for token in (letter, "")])
    automaton = SpellingModel(LETTERS).near(LETTERS.spell("ab"), **WHOLE_WORD)
    found = weights(heard, LETTERS, automaton).real
    assert found[-2] == pytest.approx(weight, rel=0.25)


def test_posteriors_are_stored_without_loss_and_cut_anywhere(tmp_path):
    posteriors, _ = random_posteriors(SUBWORDS, 0, 30)
    parts = [posteriors.between(0, 11), posteriors.between(11, 11), posteriors.between(11, 99)]
    (tmp_path / "p").write_bytes(b"".join(part.to_bytes() for part in parts))
    first, second, third = read_posteriors(tmp_path / "p")
    for found, expected in zip(
        first.joined(second).joined(third).lattice, posteriors.lattice, strict=True
    ):
        np.testing.assert_array_equal(found, expected)


ALPHABET = Vocabulary("english", ("", " ", *"abcdefghijklmnopqrstuvwxyz'"), 100, 2, True)


def evidence(keyword, written, vocabulary=ALPHABET, fused=True):
    model, keywords = kws.load_model(), [parse_keyword(keyword, "-k")]
    queries = make_queries(keywords, model, model.network) if fused else []
    [query] = make_ctc_queries(keywords, queries, model, vocabulary)
    heard = certain(vocabulary, [token for letter in written for token in (letter, "")])
    return [
        sum(weights(heard, vocabulary, each).real.sum() for each in automata)
        for automata in (query.exact, query.sound)
    ]


@pytest.mark.parametrize(
    ("keyword", "written"),
    [
        ("21", "twenty one"),
        ("KWS", "k w s"),
        ("KWS", "kws"),
        ("IBM", "i b m"),
        ("E-mail", "email"),
        ("E-mail", "e mail"),
        ("nginx /EH N JH AH N EH K S/", "engine x"),
    ],
)
def test_ways_of_writing_a_keyword(keyword, written):
    assert evidence(keyword, f"we use {written} here")[0] == 1


def test_a_longer_word_is_not_the_keyword():
    assert evidence("install", "we installed and reinstall")[0] == 0


def test_a_spelling_that_sounds_alike_outweighs_one_that_looks_alike():
    assert evidence("Kathryn", "cathrin")[1] > 30 * evidence("Kathryn", "bathryn")[1]


def test_other_scripts_need_no_kws_model():
    vocabulary = Vocabulary("world", ("", " ", *"éta한국은天气很好"), 100, 2, False)
    for keyword, written in [("ÉTÉ", "a été"), ("한국", "a 한국은"), ("天气", "好天气很好")]:
        assert evidence(keyword, written, vocabulary, fused=False)[0] == pytest.approx(1)
    with pytest.raises(kws.KwsError, match='cannot write "zoo"'):
        evidence("zoo", "a", vocabulary, fused=False)
