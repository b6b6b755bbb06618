"""Text to the ids of a voice's phonemes."""

import random
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from tarfile import TarError

import numpy as np
from huggingface_hub import constants
from numpy.typing import NDArray
from piper import PhonemeType, PiperConfig, PiperVoice
from piper.const import BOS, EOS, PAD

from legato.errors import ConfigurationError
from legato.models.common import espeak
from legato.models.common.espeak import MAX_PHONEMES, WordSounds
from legato.models.common.onnx_graph import open_graph

_EXTRAS = {PhonemeType.PINYIN: "zh", PhonemeType.JAPANESE: "ja", PhonemeType.THAI: "th"}
_SAMPLES = {
    PhonemeType.ESPEAK: (
        "Please have a look at the map, and choose a quiet road through the valley.",
        "She thought that the yellow house was far too big for a family of five.",
        "How many of those old books did your brother manage to sell on Sunday?",
        "Take a short walk before dinner, if the weather stays dry.",
    ),
    PhonemeType.PINYIN: (
        "请看一下地图，选一条安静的小路穿过山谷。",
        "如果天气好，我们晚饭以前出去走一走吧。",
    ),
    PhonemeType.JAPANESE: (
        "地図を見て、静かな道を選んでください。",
        "天気がよければ、夕食の前に少し歩きましょう。",
    ),
    PhonemeType.HEBREW: (
        "תסתכלו במפה ותבחרו דרך שקטה אל העמק.",
        "אם מזג האוויר יהיה טוב, נצא לטיול קצר בערב.",
    ),
    PhonemeType.THAI: ("กรุณาดูแผนที่ แล้วเลือกถนนที่เงียบสงบ", "ถ้าอากาศดี เราจะไปเดินเล่นก่อนอาหารเย็น"),
}


@dataclass(frozen=True, eq=False)
class Passage:
    """The phoneme ids that the encoder takes in one run: usually a whole segment's."""

    ids: NDArray[np.int64]
    words: Sequence[WordSounds] = ()
    """With their sounds as slices of `ids`."""


class EspeakPhonemiser:
    """The phonemiser of nearly all voices. It finds each word's phonemes, and speaks `[[ipa]]`."""

    def __init__(self, config: PiperConfig) -> None:
        self._voice, self._ids = config.espeak_voice, config.phoneme_id_map
        clusters = sorted(
            ("".join(cluster) for cluster in config.vowel_clusters or ()), key=len, reverse=True
        )
        self._phoneme = re.compile("|".join([*map(re.escape, clusters), "."]))

    def passages(self, text: str) -> list[Passage]:
        """One for an ordinary segment, and none if there is nothing to say."""
        passages = [self._passage(reading) for reading in espeak.read(self._voice, text)]
        return [passage for passage in passages if passage.words]

    def _passage(self, reading: espeak.Reading) -> Passage:
        pad = self._ids[PAD]
        symbols: list[Sequence[int]] = [()] * len(reading.phonemes)  # the ids that each character brings
        for match in self._phoneme.finditer(reading.phonemes):
            if match[0] in self._ids:
                symbols[match.start()] = [*self._ids[match[0]], *pad]
        opening = [*self._ids[BOS], *pad]
        places = list(accumulate(map(len, symbols), initial=len(opening)))
        words: list[WordSounds] = []
        for word in reading.words:
            indices = range(len(symbols))[word.phonemes]
            if sounds := [at for at in indices if symbols[at] and reading.phonemes[at].isalpha()]:
                # A consonant's noise builds up in the pad before it. A vowel starts on time.
                early = len(pad) * (reading.phonemes[sounds[0]] not in espeak.VOWELS + espeak.STRESSES)
                start = max(places[sounds[0]] - early, words[-1].phonemes.stop if words else 0)
                words.append(WordSounds(word.text, slice(start, places[sounds[-1] + 1])))
        ids = [*opening, *(number for symbol in symbols for number in symbol), *self._ids[EOS]]
        return Passage(np.array(ids, np.int64), words)


class PackagePhonemiser:
    """The rest of `piper-tts`'s phonemisers. Most read a sentence with a network, and so not word by word."""

    def __init__(self, config: PiperConfig) -> None:
        downloads = Path(constants.HF_ASSETS_CACHE, "legato")
        if config.phoneme_type is PhonemeType.PINYIN:
            _fetch_pinyin_model(downloads / "g2pW")
        self._piper = PiperVoice(None, config, download_dir=downloads)  # phonemising needs no session
        _limit_threads(self._piper)
        self._espeak_voice = config.espeak_voice if config.phoneme_type is PhonemeType.ESPEAK else "en"

    def passages(self, text: str) -> list[Passage]:
        with espeak.speaking(self._espeak_voice):  # its lock also guards the others, which have none
            sentences = self._piper.phonemize(text.replace("\0", " "))
        phonemes = [phoneme for sentence in sentences if sentence for phoneme in (" ", *sentence)][1:]
        if not any(phoneme.isalpha() for phoneme in phonemes):
            return []
        return [Passage(np.array(self._piper.phonemes_to_ids(part), np.int64)) for part in _split(phonemes)]


Phonemiser = EspeakPhonemiser | PackagePhonemiser


def is_plain_espeak(config: PiperConfig) -> bool:
    """Arabic is not: before eSpeak reads it, a network adds its vowels."""
    return config.phoneme_type is PhonemeType.ESPEAK and config.espeak_voice != "ar"


def load_phonemiser(config: PiperConfig) -> Phonemiser:
    try:
        phonemiser = EspeakPhonemiser(config) if is_plain_espeak(config) else PackagePhonemiser(config)
        phonemiser.passages("a")
    except ImportError as error:
        extra = _EXTRAS.get(config.phoneme_type)
        raise ConfigurationError(
            f"this voice's {config.phoneme_type.value} phonemiser needs the Python package '{error.name}'"
            + (f": pip install 'piper-tts[{extra}]'" if extra else "")
        ) from error
    except (RuntimeError, KeyError, OSError, TarError) as error:
        raise ConfigurationError(f"piper-tts cannot phonemise for this voice: {error!r}") from error
    return phonemiser


def sample_sentences(config: PiperConfig) -> Sequence[str]:
    """Text that the voice can say. English with another language's sounds does for finding a level."""
    if config.phoneme_type is not PhonemeType.TEXT:
        return _SAMPLES.get(config.phoneme_type, _SAMPLES[PhonemeType.ESPEAK])
    letters, draw = [key for key in config.phoneme_id_map if key.isalpha()] or [" "], random.Random(0)
    return [" ".join("".join(draw.choices(letters, k=4)) for _ in range(12)) + "." for _ in range(3)]


def _limit_threads(voice: PiperVoice) -> None:
    """Reopens the network that adds vowels, whose session would have a thread for each core of the host."""
    if voice.config.phoneme_type is PhonemeType.HEBREW:
        from piper.hebrew import DEFAULT_MODEL_PATH
        from piper.phonemize_hebrew import HebrewPhonemizer

        hebrew = vars(voice)["_hebrew_phonemizer"] = HebrewPhonemizer()
        hebrew.diacritizer.session = open_graph(DEFAULT_MODEL_PATH)
    elif voice.config.espeak_voice == "ar":
        from piper.tashkeel import TASHKEEL_DIR, TashkeelDiacritizer

        voice.tashkeel_diacritizier = TashkeelDiacritizer()
        voice.tashkeel_diacritizier.session = open_graph(TASHKEEL_DIR / "model.onnx")


def _fetch_pinyin_model(folder: Path) -> None:
    """Unpacked aside and then moved: `piper-tts` would take half a download for a whole one ever after."""
    from piper.phonemize_chinese import download_model

    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as aside:
            download_model(Path(aside, "model"))
            with suppress(OSError):  # another replica was quicker
                Path(aside, "model").rename(folder)


def _split(phonemes: list[str]) -> Iterator[list[str]]:
    while len(phonemes) > MAX_PHONEMES:
        spaces = (index for index in range(MAX_PHONEMES, 0, -1) if phonemes[index] == " ")
        cut = next(spaces, MAX_PHONEMES)
        yield phonemes[:cut]
        phonemes = phonemes[cut:]
    yield phonemes
