import numpy as np

from legato.verify.scoring import Score, Sentence, find_faults, is_same_audio


def score(name, word_error_rate, capped=False):
    return Score(name, word_error_rate, 0.1, 0.1, 1, [Sentence("a", "a", word_error_rate, 1.0, capped)])


def test_sound_passes_have_no_fault():
    assert find_faults([score("alone", 0.02), score("batched", 0.05)], 0.1) == []


def test_a_pass_fails_above_the_limit():
    assert find_faults([score("alone", 0.12)], 0.1) == [
        "alone: the word error rate is 12.0%, above the limit of 10.0%"
    ]


def test_a_pass_fails_if_it_is_much_worse_than_another():
    faults = find_faults([score("alone", 0.09), score("whole", 0.01)], 0.1)
    assert faults == ["alone: the word error rate is 9.0%, against 1.0% for whole"]


def test_a_model_that_does_not_stop_fails():
    (fault,) = find_faults([score("alone", 0.0, capped=True)], 0.1)
    assert "length cap" in fault


def test_audio_is_the_same_at_60_db_and_one_length():
    signal = np.full(100, 10_000, "<i2")
    assert is_same_audio(signal.tobytes(), (signal + 9).tobytes())
    assert not is_same_audio(signal.tobytes(), (signal + 11).tobytes())
    assert not is_same_audio(signal.tobytes(), signal[1:].tobytes())
