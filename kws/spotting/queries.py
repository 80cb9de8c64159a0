"""From the user's keywords to what the search looks for."""

from collections.abc import Sequence

from kws.acoustic.scorer import Scorer
from kws.base.errors import KwsError, raise_faults
from kws.confidence.candidates import Query
from kws.model.folder import Model
from kws.text.keywords import Keyword
from kws.text.lexicon import Lexicon, Pronunciation, parse_phones
from kws.text.pronouncing import Pronouncer, Slot, Word, within_phones


def _slots(keyword: Keyword, pronouncer: Pronouncer, known: Sequence[str]) -> list[Slot]:
    if keyword.phones:
        given = [Pronunciation(parse_phones(text, known)) for text in keyword.phones]
        return [[[Word(" ".join(keyword.words), given)]]]
    own, slots = Lexicon(list(keyword.lexicon)), []
    for left, word in zip(range(len(keyword.words), 0, -1), keyword.words, strict=True):
        if given := [Pronunciation(phones) for phones in own.lookup(word)]:
            slots.append([[Word(word, given)]])
        else:
            slots.append(pronouncer.slot(word, is_stem=left == 1))
    return within_phones(slots, known)


def make_queries(keywords: Sequence[Keyword], model: Model, scorer: Scorer) -> list[Query]:
    queries, faults = [], []
    for keyword in keywords:
        try:
            slots = _slots(keyword, model.pronouncer, scorer.tying.speech_phones)
        except KwsError as error:
            faults.append(f"{keyword.place}: {error}")
            continue
        queries.append(Query(keyword, slots, model.log_priors, scorer))
    raise_faults(faults)
    return queries
