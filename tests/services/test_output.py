import time

from pytest import approx

from legato_gateway.request import Audio, SpeechOptions
from legato_gateway.stream.output import Output


async def test_a_held_start_is_as_urgent_as_if_it_began_now():
    output = Output(SpeechOptions(), sample_rate=1000, idle_timeout_s=60)
    output.put(Audio(bytes(1000), 0))
    assert (output.has_deadline, output.slack(time.monotonic())) == (False, 0)
    output.start_in(60)
    assert output.has_deadline and not output.playout.started
    assert output.slack(time.monotonic()) == approx(0.5)
    output.start_in(0)
    assert output.slack(output.started_at) == approx(0.5)
