import av
import pytest

from legato import Word
from legato.cli import subtitles
from legato.cli.plain_words import plain_words
from tests.support.command import refusal
from tests.support.texts import read_all

TEXT = "Dr. Osei paid $4.75 for R&D. " + "Then came many more words " * 4 + "to end."


def timed(text):
    words, at = [], 0
    for number, word in enumerate(text.split()):
        words.append(Word(word, 3599 + 0.3 * number, 3599.25 + 0.3 * number, at, at + len(word), False))
        at += len(word) + 1
    return words


@pytest.mark.parametrize("name", ["a.srt", "a.VTT"])
def test_ffmpeg_reads_every_word_back_in_short_cues(tmp_path, name):
    subtitles.write(tmp_path / name, timed(TEXT))
    with av.open(str(tmp_path / name)) as file:
        cues = [(float(p.pts * p.time_base), bytes(p).decode()) for p in file.demux() if p.size]
    assert (cues[0][0], cues[0][1].replace("&amp;", "&")) == (3599, "Dr. Osei paid $4.75 for R&D.")
    assert cues[1][0] == pytest.approx(3600.8)
    assert " ".join(text for _, text in cues).replace("&amp;", "&").split() == TEXT.split()
    assert all(len(text.splitlines()) <= 2 for _, text in cues)


def shown(path, text):
    """What a player shows, and any commands that it has found, for the words that the server reports."""
    found = [word for segment in read_all(text) for word in segment.words]
    words, at_s = [], 0.0
    for word in found:
        end_s = at_s + 0.1 * (word.spoken_end > word.spoken_start)
        words.append(Word(word.text, at_s, end_s, word.start, word.end, False))
        at_s = end_s
    subtitles.write(path, plain_words(words, text))
    with av.open(str(path)) as file:
        stream = file.streams.subtitles[0]
        events = [event for packet in file.demux() if packet.size for event in stream.decode(packet)]
    lines = " ".join(event.ass.decode().split(",", 8)[8].replace("\\N", " ") for event in events)
    return lines.replace("\u2060", "")  # FFmpeg's own guard after a backslash


@pytest.mark.parametrize("name", ["a.srt", "a.vtt"])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It is **done**. Ready? 🎉", "It is done. Ready? 🎉"),
        ("It is <b>done</b>. <think>So.</think>a<i>b</i>c<br>d", "It is done. abc d"),
        (
            '# Plan\n- See [the _new_ guide](https://a.org/b_(c) "A title"), `now`.[1]',
            "Plan See the new guide, now.",
        ),
        ("| A | B |\n|---|---|\n|1|2|\n\n```py\nx_1 = 2*3*4\n```", "A B 1 2 x_1 = 2*3*4"),
        ("*sighs deeply* [laughter] Dial *67 &amp; pay 5 € &#8212; a < b", "Dial *67 & pay 5 € — a < b"),
        ("Up {\\an8}here, a\\Nb {y:i}", "Up ｛\\an8｝here, a⧵Nb ｛y:i｝"),
        ("你好，**世界**。", "你好，世界。"),
    ],
)
def test_subtitles_keep_punctuation_drop_markup_and_stay_text(tmp_path, name, text, expected):
    assert shown(tmp_path / name, text) == expected


@pytest.mark.parametrize("text", ["Use `<i>` so", "Use &lt;i&gt; so"])
def test_a_tag_that_is_text_is_no_command(tmp_path, text):
    assert shown(tmp_path / "a.srt", text) == "Use ‹i› so"
    assert shown(tmp_path / "a.vtt", text) == "Use <i> so"


def test_a_bad_path_is_refused_before_any_server_starts(tmp_path):
    output = "-o", tmp_path / "a.wav"
    assert ".srt or .vtt" in refusal("say", "Hi.", *output, "--subtitles", tmp_path / "a.txt")
    assert "cannot write" in refusal("say", "Hi.", *output, "--subtitles", tmp_path / "no/a.srt")
