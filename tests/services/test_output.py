import time

from pytest import approx

from legato_gateway.output import Output
from legato_gateway.request import Audio, SpeechOptions


async def test_a_held_start_already_has_a_deadline():
    output = Output(SpeechOptions(), sample_rate=1000, idle_timeout_s=60)
    output.put(Audio(bytes(1000), 0))
    assert (output.has_deadline, output.slack(time.monotonic())) == (False, 0)
    before = time.monotonic()
    output.start_in(60)
    assert output.has_deadline and not output.playout.started
    assert output.slack(time.monotonic()) <= 60.5 <= output.slack(before)
    output.start_in(0)
    assert output.slack(output.started_at) == approx(0.5)
