"""What a recogniser's outputs mean. It is all that searching stored posteriors needs of it."""

import json
import unicodedata
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

import msgspec
import numpy as np

from kws.base.errors import KwsError
from kws.base.files import printable, write_text
from kws.base.types import Ints, Seconds
from kws.recogniser.ctc_forward import SPACE, Spellings

FILE = "recogniser.json"
UNKNOWN = "\N{REPLACEMENT CHARACTER}"


@dataclass(frozen=True)
class Vocabulary:
    name: str  # on the hub, or the absolute path of its folder
    tokens: tuple[str, ...]  # as text: a word starts after a space, and the blank is empty
    rate: int  # of the audio that it hears
    hop: int  # samples from one frame to the next
    is_english: bool

    @classmethod
    def read(cls, folder: Path) -> "Vocabulary":
        try:
            return msgspec.json.decode((folder / FILE).read_bytes(), type=cls)
        except (OSError, ValueError) as error:
            raise KwsError(f"{folder / FILE}: missing or damaged; make it again") from error

    def write(self, folder: Path) -> None:
        write_text(folder / FILE, json.dumps(asdict(self), ensure_ascii=False))

    @property
    def title(self) -> str:
        return printable(Path(self.name).name if Path(self.name).is_absolute() else self.name)

    @property
    def frame_seconds(self) -> Seconds:
        return self.hop / self.rate

    @property
    def silence(self) -> int:
        """A token of our own, for frames that were skipped because nobody spoke."""
        return len(self.tokens)

    @property
    def unheard(self) -> int:
        """Another, for speech that was skipped."""
        return len(self.tokens) + 1

    @cached_property
    def texts(self) -> list[str]:
        return [*self.tokens, " ", UNKNOWN]

    @cached_property
    def alphabet(self) -> dict[str, int]:
        """A number for each letter that a token holds."""
        letters = {letter for text in self.texts for letter in _letters(text)} - {" "}
        return {" ": SPACE} | {letter: i for i, letter in enumerate(sorted(letters), SPACE + 1)}

    @cached_property
    def spellings(self) -> Spellings:
        spelt = [[self.alphabet[letter] for letter in _letters(text)] for text in self.texts]
        letters = np.array([letter for each in spelt for letter in each], np.int64)
        return Spellings(np.cumsum([0, *map(len, spelt)]), letters)

    def spell(self, text: str) -> Ints | None:
        """SPACE and its letters, less the accents that the recogniser never writes."""
        letters = [
            letter
            for letter in _letters(f" {text}")
            if letter in self.alphabet or not unicodedata.combining(letter)
        ]
        if not self.alphabet.keys() >= set(letters):
            return None
        return np.array([self.alphabet[letter] for letter in letters])


def _letters(text: str) -> str:
    """In lower case with accents set apart, and a space for each mark of punctuation."""
    plain = unicodedata.normalize("NFKD", text.lower().replace("’", "'"))
    return "".join(
        c if unicodedata.category(c)[0] in "LMN" or c in f"'{UNKNOWN}" else " " for c in plain
    )
