import av
import pytest

from legato import Word
from legato.cli import subtitles
from tests.support.command import refusal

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


def test_a_bad_path_is_refused_before_any_server_starts(tmp_path):
    output = "-o", tmp_path / "a.wav"
    assert ".srt or .vtt" in refusal("say", "Hi.", *output, "--subtitles", tmp_path / "a.txt")
    assert "cannot write" in refusal("say", "Hi.", *output, "--subtitles", tmp_path / "no/a.srt")
