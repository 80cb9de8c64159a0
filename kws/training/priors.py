"""The priors of the competing words."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

from kws.base.settings import Text
from kws.model.folder import Model
from kws.text.lexicon import read_frequencies
from kws.training.shards import Shard

_TRANSCRIPT_SHARE = 0.3  # against general word counts, where there are some


def word_log_priors(settings: Text, shards: Iterable[Shard]) -> dict[str, float]:
    """For the commonest words. English draws on the bundled model's counts unless given others."""
    slots = (slot for shard in shards for slots in shard.transcripts for slot in slots)
    heard = Counter(word.text for slot in slots for word in slot[0])
    general: Mapping[str, float] = {}
    if settings.frequencies:
        general = read_frequencies(Path(settings.frequencies))
    elif settings.language == "en" and not settings.lexicon:
        general = {word: math.exp(value) for word, value in Model().log_priors.items()}
    priors: dict[str, float] = {}
    share = _TRANSCRIPT_SHARE if general else 1
    for counts, weight in ((heard, share), (general, 1 - share)):
        total = sum(counts.values())
        for word, count in counts.items():
            priors[word] = priors.get(word, 0) + weight * count / total
    commonest = sorted(priors, key=lambda word: (-priors[word], word))[: settings.rivals]
    return {word: round(math.log(priors[word]), 2) for word in sorted(commonest)}
