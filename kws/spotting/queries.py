"""From the user's keywords to what the search looks for."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from kws.acoustic.scorer import Scorer
from kws.base.errors import KwsError, raise_faults
from kws.base.settings import Config
from kws.confidence.candidates import Query
from kws.model.folder import Model
from kws.text.keywords import Keyword
from kws.text.lexicon import Lexicon, Phones, Pronunciation, parse_phones, read_lexicon
from kws.text.pronouncing import Pronouncer, Slot, Word, within_phones


def _given_slots(words: Sequence[str], ways: list[Phones], pronouncer: Pronouncer) -> list[Slot]:
    """A phrase's phones are shared out among its words, which may then have pauses between."""
    splits = [pronouncer.split(phones, words) for phones in ways]
    if not all(splits):
        words, splits = [" ".join(words)], [[phones] for phones in ways]
    by_word = zip(words, zip(*splits, strict=True), strict=True)
    return [[[Word(word, list(map(Pronunciation, dict.fromkeys(own))))]] for word, own in by_word]


def _slots(keyword: Keyword, pronouncer: Pronouncer, known: Sequence[str]) -> list[Slot]:
    if keyword.phones:
        return _given_slots(
            keyword.words, [parse_phones(p, known) for p in keyword.phones], pronouncer
        )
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


def with_own_lexicon(keywords: Sequence[Keyword], model: Model, config: Config) -> list[Keyword]:
    """`text.lexicon` comes before the model's, unless it only says what that was trained with."""
    path, trained_with = Path(config.text.lexicon), model.card.config.text.lexicon
    if not config.text.lexicon or (path.name == trained_with and not path.exists()):
        return list(keywords)
    lexicon = read_lexicon(path, model.card.phones.split())

    def own_lines(keyword: Keyword) -> tuple[str, ...]:
        return tuple(Lexicon.of((w, p) for w in keyword.words for p in lexicon.lookup(w)).lines)

    return [replace(keyword, lexicon=own_lines(keyword)) for keyword in keywords]
