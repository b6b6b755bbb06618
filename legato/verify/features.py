"""One request for each way of using a model that its makers show, with what should be heard."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from legato import Options, Reference


@dataclass(frozen=True)
class Feature:
    """One way of using a model, with a request that tries it."""

    name: str
    text: str
    listen_for: str
    """What a transcript cannot show."""
    meant: str | None = None
    """The words to be heard, if they are not the text itself. Empty for music."""
    unspoken: tuple[str, ...] = ()
    """Words of the request's markup, which a model that was handed it wrongly would read aloud."""
    language: str = "en"
    clips: int = 0
    transcribed: bool = True
    emotion_clip: bool = False
    options: Options = field(default_factory=lambda: Options())

    @property
    def words(self) -> str:
        return self.text if self.meant is None else self.meant

    def request(self, clips: Sequence[Reference]) -> Options:
        """`clips` are of two voices, with their transcripts."""
        chosen = [clip if self.transcribed else Reference(clip.audio) for clip in clips[: self.clips]]
        options = self.options | Options(references=chosen)
        if self.emotion_clip:
            options["extra_params"] = {"emo_audio": clips[1].audio}
        return options


_ONE = "Come in and sit down by the fire."
_TWO = "The soup will be ready in a few minutes."
_BOTH = f"{_ONE} {_TWO}"
_SHORT_SENTENCES = "Yes. No. Maybe later. We can talk about it in the morning."
_CHINESE = "今天天气很好，我们一起去公园吧。"
_NUMBERS = ("这本书有365页，我已经看了20%。", "这本书有三百六十五页，我已经看了百分之二十。")
_MUSIC = "Genre: 爵士. Mood: 平静. Instrument: 钢琴. Theme: 夜晚. Duration: 30s."
_PREAMBLE = "You are a helpful assistant. Please say a sentence in a very soft voice.<|endofprompt|>"
_SAME_VOICE = "the clip's voice"
_WORDS_ALONE = "natural speech"


def _chinese_numbers(clips: int) -> Feature:
    return Feature("chinese-numbers", _NUMBERS[0], _WORDS_ALONE, _NUMBERS[1], language="zh", clips=clips)


def _with_params(name: str, listen_for: str, **params: object) -> Feature:
    return Feature(name, _BOTH, listen_for, clips=1, options=Options(extra_params=params))


_VOXCPM2 = (
    Feature("design", f"(An old man, slow and warm){_BOTH}", "an old man", _BOTH, ("old", "slow", "warm")),
    Feature(
        "styled-clone",
        f"(cheerful tone){_BOTH}",
        f"{_SAME_VOICE}, cheerful in both sentences",
        _BOTH,
        ("cheerful", "tone"),
        clips=1,
    ),
    Feature(
        "instructions",
        _BOTH,
        "a young woman",
        unspoken=("woman",),
        options=Options(instructions="A young woman"),
    ),
    *(
        _with_params(f"clone-{mode}", _SAME_VOICE, clone_mode=mode)
        for mode in ("reference", "continuation", "both")
    ),
    Feature("sounds", f"[sigh] {_BOTH} [laughing]", "a sigh, then a laugh", _BOTH, ("laughing",), clips=1),
    Feature("phonemes", "{HH AH0 L OW1}, how are you today?", _WORDS_ALONE, "Hello, how are you today?"),
    Feature("pinyin", f"{{ni3}}{{hao3}}，{_CHINESE}", _WORDS_ALONE, f"你好，{_CHINESE}", language="zh"),
    _chinese_numbers(clips=0),
)
_COSYVOICE3 = (
    Feature("cross-lingual", _CHINESE, _SAME_VOICE, language="zh", clips=1, transcribed=False),
    Feature(
        "instructions",
        _BOTH,
        "a loud voice",
        unspoken=("loudly", "assistant"),
        clips=1,
        options=Options(instructions="Please say a sentence as loudly as possible."),
    ),
    Feature("preamble", _PREAMBLE + _BOTH, "a soft voice", _BOTH, ("assistant", "soft"), clips=1),
    Feature("short-sentences", _SHORT_SENTENCES, "no word cut off", clips=1),
    Feature("no-stop", "Yes", "the whole word", clips=1),
    Feature(
        "sounds",
        f"<laughter>{_BOTH}</laughter> [breath]",
        "laughing speech, then a breath",
        _BOTH,
        ("laughter",),
        clips=1,
    ),
    Feature("pinyin", _CHINESE.replace("好", "[h][ǎo]"), _WORDS_ALONE, _CHINESE, language="zh", clips=1),
    _chinese_numbers(clips=1),
)
_INDEXTTS2 = (
    Feature("emotion-clip", _BOTH, "the second clip's manner", clips=1, emotion_clip=True),
    _with_params("emotion-vector", "sadness", emo_vector=[0, 0, 0.8, 0, 0, 0, 0, 0]),
    _with_params("emotion-text", "fear", emo_text="I am terrified!", emo_alpha=0.6),
    Feature("short-sentences", _SHORT_SENTENCES, "no word cut off", clips=1),
    Feature("pinyin", _CHINESE.replace("好", "HAO3"), _WORDS_ALONE, _CHINESE, language="zh", clips=1),
    Feature(
        "traditional", "今天天氣很好，我們一起去公園吧。", "no character skipped", language="zh", clips=1
    ),
    Feature("name", "这是马克·吐温写的一本书。", "no pause inside the name", language="zh", clips=1),
    _chinese_numbers(clips=1),
)
_MING = (
    Feature("clone", _BOTH, _SAME_VOICE, clips=1),
    Feature(
        "emotion",
        _CHINESE,
        f"{_SAME_VOICE}, happy",
        language="zh",
        clips=1,
        options=Options(instructions='{"情感": "高兴"}'),
    ),
    Feature(
        "design", _CHINESE, "a whisper", language="zh", options=Options(instructions="一位女性轻声耳语。")
    ),
    Feature("built-in-voice", _CHINESE, _WORDS_ALONE, language="zh", options=Options(voice="灵小甄")),
    Feature(
        "dialogue",
        f"speaker_1:{_ONE} speaker_2:Thank you very much. speaker_1:{_TWO}",
        "two voices",
        f"{_ONE} Thank you very much. {_TWO}",
        ("speaker",),
        clips=2,
    ),
    Feature(
        "background",
        _BOTH,
        "birdsong, unbroken between the sentences",
        clips=1,
        options=Options(instructions='{"BGM": {"ENV": "Birds chirping", "SNR": 10.0}}'),
    ),
    Feature("music", _MUSIC, "30 s of jazz piano", "", options=Options(extra_params={"task": "music"})),
    _chinese_numbers(clips=0),
)

FEATURES: Mapping[str, Sequence[Feature]] = {
    "voxcpm2": _VOXCPM2,
    "cosyvoice3": _COSYVOICE3,
    "indextts2": _INDEXTTS2,
    "ming_tts": _MING,
    "ming_tts_moe": _MING,
}
