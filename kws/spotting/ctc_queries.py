"""From the user's keywords to what is looked for in a recogniser's posteriors."""

import re
from collections.abc import Sequence
from itertools import islice, product, zip_longest
from typing import NamedTuple

from kws.base.errors import raise_faults
from kws.confidence.candidates import Query
from kws.model.folder import Model
from kws.paper.distances import bhattacharyya_distances
from kws.recogniser.automata import SoundModel, SpellingModel
from kws.recogniser.ctc_forward import Automaton
from kws.recogniser.vocabulary import Vocabulary
from kws.text.keywords import Keyword
from kws.text.normalising import is_hangul
from kws.text.numbers import MAX_READINGS, readings
from kws.text.pronouncing import ways_of_saying

_MOST_PRONUNCIATIONS = 4
_RAREST = -17.0  # the log prior of a word that the model does not list
_ABBREVIATIONS = {"mister": "mr", "missus": "mrs", "doctor": "dr", "okay": "ok", "versus": "vs"}
_OTHER_FORM = _ABBREVIATIONS | {short: long for long, short in _ABBREVIATIONS.items()}
_UNSPACED_SCRIPTS = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff]")


class CtcQuery(NamedTuple):
    keyword: Keyword
    exact: list[Automaton]  # one for each way of writing it
    near: list[Automaton]
    sound: list[Automaton]  # one for each pronunciation, if a kws model gives them
    is_by_sound: bool  # the user gave its phones, so its spelling may say nothing
    letters: int
    log_prior: float


def _written_forms(keyword: Keyword, language: str, query: Query | None) -> list[str]:
    """As typed, with its numbers read, with an acronym's letters apart, and without hyphens."""
    words = (word for slot in query.slots for way in slot for word in way) if query else ()
    acronyms = {word.text for word in words if word.guessed and len(word.text) <= 4}
    acronyms |= {word.lower() for word in re.findall(r"\b[A-Z]{2,5}\b", keyword.text)}

    def forms(word: str) -> list[str]:
        spoken = [" ".join(way) for way in readings(word, language)]
        spoken += [_OTHER_FORM[word]] if language == "en" and word in _OTHER_FORM else []
        return [*spoken, *[" ".join(word)] * (word in acronyms)]

    spoken = map(" ".join, islice(product(*map(forms, keyword.words)), MAX_READINGS))
    joined = Keyword(keyword.text.replace("-", "")).words
    return [*spoken, " ".join(keyword.words), " ".join(joined)]


def make_ctc_queries(
    keywords: Sequence[Keyword], queries: Sequence[Query], model: Model, vocabulary: Vocabulary
) -> list[CtcQuery]:
    """`queries` is empty if the kws model does not know the recogniser's language."""
    spelling, sound = SpellingModel(vocabulary), None
    language = model.config.text.language if queries else "en" * vocabulary.is_english
    if queries and model.pronouncer.lexicon.lines:
        distances = bhattacharyya_distances(model.anti_phones.monophones)
        sound = SoundModel(vocabulary, model.pronouncer.g2p, model.card.phones.split(), distances)
    made, faults = [], []
    for keyword, query in zip_longest(keywords, queries):
        ways = ways_of_saying(query.slots, _MOST_PRONUNCIATIONS) if query else []
        forms, by_sound = (
            _written_forms(keyword, language, query),
            keyword.phones or keyword.lexicon,
        )
        if by_sound:
            forms += [text for way in ways for text in model.homophones.spellings(way)]
        spelt = {text: vocabulary.spell(text) for text in forms}
        chains = list({x.tobytes(): x for x in spelt.values() if x is not None}.values())
        if by_sound and not query:
            faults.append(f"{keyword.place}: phones need a kws model of this language; give -m")
        elif not chains and not (by_sound and sound):
            faults.append(f'{keyword.place}: {vocabulary.name} cannot write "{keyword.text}"')
        last = keyword.words[-1][-1]
        edges = {"is_stem": is_hangul(last), "has_spaces": not _UNSPACED_SCRIPTS.match(last)}
        priors = (model.log_priors.get(word, _RAREST) for word in keyword.words) if query else ()
        made.append(
            CtcQuery(
                keyword,
                [spelling.exact(chain, **edges) for chain in chains],
                [spelling.near(chain, **edges) for chain in chains],
                [sound.automaton(way) for way in ways] if sound else [],
                bool(by_sound and sound),
                len(chains[0]) - 1 if chains else len(ways[0]) if ways else 1,
                max(sum(priors), _RAREST),
            )
        )
    raise_faults(faults)
    return made
