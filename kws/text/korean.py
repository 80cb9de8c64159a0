"""Hangul to phones by the standard sound rules that need no knowledge of morphemes.

Consonants are Revised Romanisation at the start of a syllable and end in "c" (coda) at its end.
Glides are phones of their own, and ae and e are merged, as in today's speech.
"""

from kws.text.lexicon import Pronunciation

_INITIALS = "ㄱㄲㄴㄷㄸㄹㅁㅂㅃㅅㅆㅇㅈㅉㅊㅋㅌㅍㅎ"
# In the order of Unicode's syllable block.
_VOWELS = "a,e,y a,y e,eo,e,y eo,y e,o,w a,w e,w e,y o,u,w eo,w e,w i,y u,eu,eu i,i".split(",")
_FINALS = (
    ",ㄱ,ㄲ,ㄱㅅ,ㄴ,ㄴㅈ,ㄴㅎ,ㄷ,ㄹ,ㄹㄱ,ㄹㅁ,ㄹㅂ,ㄹㅅ,ㄹㅌ,ㄹㅍ,ㄹㅎ,"
    "ㅁ,ㅂ,ㅂㅅ,ㅅ,ㅆ,ㅇ,ㅈ,ㅊ,ㅋ,ㅌ,ㅍ,ㅎ"
).split(",")
_ONSETS = "g,kk,n,d,tt,r,m,b,pp,s,ss,,j,jj,ch,k,t,p,h".split(",")
_ONSET_PHONES = dict(zip(_INITIALS, _ONSETS, strict=True))
_CODA_PHONES = {
    "": "",
    "ㄱ": "kc",
    "ㄴ": "nc",
    "ㄷ": "tc",
    "ㄹ": "lc",
    "ㅁ": "mc",
    "ㅂ": "pc",
    "ㅇ": "ng",
}

_NEUTRAL = (
    dict.fromkeys(["ㄲ", "ㅋ", "ㄹㄱ"], "ㄱ")
    | dict.fromkeys("ㅅㅆㅈㅊㅌㅎ", "ㄷ")
    | dict.fromkeys(["ㅍ", "ㄹㅍ"], "ㅂ")
    | {"ㄹㅁ": "ㅁ"}
)
_ASPIRATED = {"ㄱ": "ㅋ", "ㄷ": "ㅌ", "ㅂ": "ㅍ", "ㅈ": "ㅊ"}
_TENSE = {"ㄱ": "ㄲ", "ㄷ": "ㄸ", "ㅂ": "ㅃ", "ㅅ": "ㅆ", "ㅈ": "ㅉ"}
_NASAL = {"ㄱ": "ㅇ", "ㄷ": "ㄴ", "ㅂ": "ㅁ"}
_PALATAL = {"ㄷ": "ㅈ", "ㅌ": "ㅊ"}
_TENSING_CLUSTERS = ("ㄴㅈ", "ㄹㄱ", "ㄹㅁ", "ㄹㅂ", "ㄹㅌ")

# A first syllable for each way in which a particle or an ending can begin.
_LINKING_PARTICLES = "이은에요와아었으하"
_PARTICLES = _LINKING_PARTICLES + "가는도만로부서지까처"


def _neutralise(final: str) -> str:
    """The one of seven sounds that a final has before a consonant or a pause."""
    return _NEUTRAL.get(final, final[:1])


def _link(final: str, initial: str, vowel: str) -> tuple[str, str] | None:
    """Liaison, and aspiration by a following h: the final moves into the next syllable."""
    if initial == "ㅇ" and final != "ㅇ":
        final = final.removesuffix("ㅎ")
        stays, moves = final[:-1], final[-1:] or "ㅇ"
        if stays and moves == "ㅅ":
            moves = "ㅆ"
    elif initial == "ㅎ" and final[-1:] in _ASPIRATED:
        stays, moves = final[:-1], _ASPIRATED[final[-1]]
    elif initial == "ㅎ" and _neutralise(final) in _ASPIRATED:
        stays, moves = "", _ASPIRATED[_neutralise(final)]
    else:
        return None
    return stays, _PALATAL.get(moves, moves) if vowel in ("i", "y eo") else moves


def _join(final: str, initial: str, vowel: str) -> tuple[str, str]:
    """How a final and the next syllable's initial sound together."""
    if linked := _link(final, initial, vowel):
        return linked
    if final.endswith("ㅎ") and initial in "ㄱㄷㅈㅅ":
        return final[:-1], _ASPIRATED.get(initial, "ㅆ")
    coda = "ㄹ" if (final, initial) == ("ㄹㄱ", "ㄱ") else _neutralise(final)
    if coda in _NASAL or final in _TENSING_CLUSTERS:
        initial = _TENSE.get(initial, initial)
    if {coda, initial} == {"ㄴ", "ㄹ"}:
        return "ㄹ", "ㄹ"
    if initial == "ㄹ" and coda not in ("", "ㄹ"):
        initial = "ㄴ"
    return (_NASAL.get(coda, coda) if initial in "ㄴㅁ" else coda), initial


def _syllables(word: str) -> list[list[str]]:
    """The phones of each syllable, as spoken."""
    codes = [ord(syllable) - ord("가") for syllable in word]
    initials = [_INITIALS[code // 588] for code in codes]
    vowels = [_VOWELS[code // 28 % 21] for code in codes]
    finals = [_FINALS[code % 28] for code in codes]
    for i, vowel in enumerate(vowels):
        if vowel == "eu i" and (i or initials[i] != "ㅇ"):
            vowels[i] = "e" if word[i:] == "의" else "i"  # last in a word, it is the particle
        if i:
            finals[i - 1], initials[i] = _join(finals[i - 1], initials[i], vowel)
        if initials[i] in "ㅈㅉㅊ":
            vowels[i] = vowels[i].removeprefix("y ")
    return [
        f"{_ONSET_PHONES[initial]} {vowel} {_CODA_PHONES[_neutralise(final)]}".split()
        for initial, vowel, final in zip(initials, vowels, finals, strict=True)
    ]


def hangul_to_phones(word: str) -> tuple[str, ...]:
    return tuple(phone for syllable in _syllables(word) for phone in syllable)


def stem_pronunciations(stem: str) -> list[Pronunciation]:
    """A stem alone and before every kind of particle, which may change its last sound."""
    found = [Pronunciation(hangul_to_phones(stem))]
    for particle in _PARTICLES:
        *own, last = _syllables(stem + particle)
        phones = [phone for syllable in own for phone in syllable]
        alone = hangul_to_phones(particle)
        if (
            particle in _LINKING_PARTICLES and last[0] != alone[0]
        ):  # the stem's final has moved over
            phones.append(last.pop(0))
        found.append(Pronunciation(tuple(phones), following=last[0]))
    return list(dict.fromkeys(found))
