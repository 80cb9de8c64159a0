"""The one normaliser that training, search and scoring share."""

import re
import unicodedata
from functools import lru_cache

_APOSTROPHES = str.maketrans("’‘ʼ`´", "'''''")
_SPOKEN_SIGNS = "%&+"
_TAG = re.compile(r"<[^<>\s]*>|\[[^\[\]]*\]|\{[^{}]*\}|\+\+\w+\+\+")
_OUTSIDE_NUMBERS = re.compile(r"(?<!\d)[.,]|[.,](?!\d)")


@lru_cache(maxsize=1 << 16)
def _character(character: str) -> str:
    category = unicodedata.category(character)
    if category[0] in "LMN" or character in "'.,":
        return character
    if character in _SPOKEN_SIGNS:
        return f" {character} "
    return "" if category == "Cf" else " "  # Cf: soft hyphens and other invisible marks


def to_words(text: str) -> list[str]:
    """Lower-case words without punctuation, in NFKC. Hyphens separate words; digits stay."""
    text = unicodedata.normalize("NFKC", text.translate(_APOSTROPHES)).lower()
    if text.isalpha():
        return [text]
    words = _OUTSIDE_NUMBERS.sub(" ", "".join(map(_character, text))).split()
    return [bare for word in words if (bare := word.strip("'"))]


def transcript_words(text: str) -> list[str]:
    """The words of a transcript, without tags such as <s>, [noise] and ++breath++."""
    return to_words(_TAG.sub(" ", text))


def is_hangul(character: str) -> bool:
    return "가" <= character <= "힣"
