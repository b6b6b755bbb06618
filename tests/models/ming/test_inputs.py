"""From a client's text to the prompt.

No package holds the makers' front end. What is expected is read from their `cookbooks/test.py` and
`modeling_bailingmm.py` at commit 200a156; `test_parity.py` holds the same layout to vLLM-Omni's.
"""

import json

import pytest
from tokenizers import Tokenizer

from legato.contract.voices import Voice
from legato.models.ming.backbone import embedding_key
from legato.models.ming.config import Config
from legato.nn.checkpoint import read_config
from legato.nn.weights import Weights
from tests.support.latent import clip, voices
from tests.support.model_inputs import requests, segments, token_ids

SPEECH = "Please generate speech based on the following description.\n"
MUSIC = "Genre: 爵士. Mood: 平静 / 温柔. Instrument: 钢琴. Theme: 夜晚. Duration: 30s."
BIRDS = {"ENV": "Birds chirping", "SNR": 10.0, "Genre": None}
NO_BACKGROUND = dict.fromkeys(["Genre", "Mood", "Instrument", "Theme", "ENV", "SNR"])
TEMPLATES = {
    "ming_tts": (
        ["<|im_start|>system\nYou are a helpful assistant.<|im_end|>\n", "<|im_start|>user\n"],
        ["<|vision_start|>", None, "<|vision_end|>\n"],
        ["<|im_end|>\n", "<|im_start|>assistant\n"],
    ),
    "ming_tts_moe": (["<role>HUMAN</role>"], ["<spk>", None, "</spk>\n"], ["<role>ASSISTANT</role>"]),
}

# The makers neither normalise nor split.
AS_WRITTEN = [
    "Yes",
    "The train leaves soon.",
    "Is it far? Not very; we can walk!",
    "Wait... what?",
    'She said "go home."',
    "The key (the small one) is here - take it.",
    "It's late — isn't it?",
    "(Try later.) Bye.",
    "好的",
    "今天天气很好，我们去公园吧。",
    "慢慢、慢慢地睡吧……好吗？",
    "他说：“明天见。”",
    "这是（第二）版【新】——请查收",
    "我 用 Open Source 软件",
    "克里斯托弗·诺兰是导演。",
    "後來我們去了臺灣。",
]
# The text and ours, which the reader has cleaned or read. Verbatim gives the makers'.
DIFFERENT = [
    ("2个苹果花了3.5元。", "两个苹果花了三点五元。"),
    ("I have 3 cats.", "I have three cats."),
    ("It costs $4.75.", "It costs four dollars and seventy-five cents."),
    ("**Bold** words 😀 here.", "Bold words here."),
]


def plain_caption(**fields):
    blank = dict.fromkeys(["方言", "风格", "语速", "基频", "音量", "情感"])
    return {"序号": 1, "说话人": "speaker_1", **blank, "BGM": NO_BACKGROUND, "IP": None} | fields


def background_caption(background):
    blank = dict.fromkeys(["情感", "方言", "风格", "语速", "基频", "音量", "IP"])
    return {"序号": 1, "说话人": "speaker_1", "BGM": background, **blank}


@pytest.fixture(scope="module")
def expected(pipeline, folder):
    """Token ids, with None for a speaker's vector or a clip's patch. Each piece is tokenised alone."""
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    user, slot, assistant = TEMPLATES[pipeline]

    def prompt(text, task=SPEECH, speakers=1, caption=None, transcript="", patches=0, label=" Text input:\n"):
        slots = [piece for number in range(speakers) for piece in (f"  speaker_{number + 1}:", *slot)]
        pieces = [*user, task, *slots, label, transcript, text, *assistant]
        if caption:
            pieces += [json.dumps({"audio_sequence": [caption]}, ensure_ascii=False), "<|endoftext|>"]
        encoded = (
            [None] if piece is None else tokenizer.encode(piece, add_special_tokens=False).ids
            for piece in (*pieces, "<audio>", *[None] * patches)
        )
        return [number for ids in encoded for number in ids]

    return prompt


@pytest.fixture(scope="module")
def ours(talker, folder):
    table = Weights.open(folder).take(embedding_key(read_config(Config, folder / "config.json", "Ming")))

    def prompt(text, **fields):
        (request,) = requests(talker.capabilities, text, **fields)
        return token_ids(talker.prompt(request).prompt.inputs, table)

    return prompt


@pytest.fixture(scope="module")
def voice(talker):
    return voices(talker, clip(0.9, transcript="It took 2 days."))[0]


@pytest.mark.parametrize("text", AS_WRITTEN)
def test_text_gives_the_makers_prompt(ours, expected, text):
    assert ours(text, split="none") == expected(text)


@pytest.mark.parametrize(("text", "read"), DIFFERENT)
def test_the_differences_that_remain(ours, expected, text, read):
    assert ours(text) == expected(read)
    assert ours(text, verbatim=True) == expected(text)


def test_a_clip_is_continued(ours, expected, voice):
    assert ours("Go on.", voice=voice) == expected("Go on.", transcript="It took 2 days.", patches=3)


@pytest.mark.parametrize(
    "fields",
    [{"情感": "高兴"}, {"方言": "广粤话"}, {"语速": "快速", "基频": "中", "音量": "中"}, {"风格": "轻声"}],
)
def test_with_instructions_a_clip_gives_only_its_timbre(ours, expected, voice, fields):
    prompt = ours("你好。", voice=voice, instructions=json.dumps(fields))
    assert prompt == expected("你好。", caption=plain_caption(**fields))


def test_a_designed_and_a_built_in_voice(ours, expected):
    assert ours("你好。", instructions="轻声") == expected("你好。", caption=plain_caption(风格="轻声"))
    assert ours("你好。", voice=Voice("灵小甄")) == expected("你好。", caption=plain_caption(IP="灵小甄"))


@pytest.mark.parametrize("background", [BIRDS, {"Genre": "爵士.", "Mood": "平静.", "SNR": 5}])
def test_speech_over_a_background_is_one_generation(ours, expected, voice, background):
    text = "天亮了，鸟叫了。我们出发吧。路还很长。"
    prompt = ours(text, voice=voice, instructions=json.dumps({"BGM": background}))
    assert prompt == expected(text, caption=background_caption(background))


def test_music_and_sounds_are_described_verbatim(ours, expected):
    music, sound = SPEECH.replace("speech", "music"), "Please generate audio events based on given text.\n"
    assert ours(MUSIC, params={"task": "music"}) == expected(f" {MUSIC}", music, speakers=0, label="")
    text = "Thunder. Then 2 dogs bark."
    assert ours(text, params={"task": "sound"}) == expected(text, sound, speakers=0)


def test_music_may_last_twice_as_long_as_speech(talker):
    caps = [
        talker.prompt(*requests(talker.capabilities, MUSIC, split="none", params={"task": task})).max_frames
        for task in ("speech", "music", "sound")
    ]
    assert caps == [200, 400, 200]


@pytest.mark.parametrize("between", [" ", "\n", "\n "])
def test_a_dialogue_is_one_generation(ours, expected, talker, between):
    pair = voices(talker, clip(0.6, transcript="One."), clip(0.6, transcript="Two.", seed=1))[0]
    turns = ["speaker_1:Well, is it far? I hope not.", "speaker_2:嗯。", "speaker_1:Good."]
    lines = "".join(f" {turn}\n" for turn in turns)
    transcript = " speaker_1:One.\n speaker_2:Two.\n"
    assert ours(between.join(turns), voice=pair) == expected(
        lines, speakers=2, transcript=transcript, patches=4
    )


def test_a_long_dialogue_is_cut_at_a_change_of_speaker(talker):
    turns = [
        f"speaker_{1 + number % 2}:We went out. It was a fine day, so we stayed." for number in range(20)
    ]
    found = segments(talker.capabilities, " ".join(turns))
    assert " ".join(found) == " ".join(turns)
    assert len(found) <= 4 and all(text.endswith("stayed.") for text in found)
