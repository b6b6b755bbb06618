"""What a pipeline says for one segment, alone and unchunked, with no service in between."""

from contextlib import contextmanager

import numpy as np

from legato.audio.decode import decode_reference
from legato.audio.silence import LeadTrimmer
from legato.contract.decoder import DecodeRequest, Feed
from legato.contract.frames import Frames
from legato.contract.pipeline import resolve
from legato.contract.talker import TalkRequest
from legato.contract.voices import Clip, Voice, VoiceSource
from legato.models.registry import PIPELINES
from legato_gateway.session.state import segment_seed


@contextmanager
def load_models(plan):
    """The talker and the decoder, as the plan's first replicas would load them."""
    pipeline = PIPELINES[plan.pipeline]
    talker = resolve(pipeline.talker)(plan.talker.for_replica(0))
    decoder = resolve(pipeline.decoder)(plan.code2wav.for_replica(0))
    yield talker, decoder
    talker.shutdown()
    decoder.shutdown()


def speak_whole(talker, decoder, text, *, seed, ref_audio=None, ref_text="", max_new_tokens=None):
    """Returns the frames and the s16le audio, less its leading silence. The keywords are the SDK's."""
    talker_voice = decoder_voice = Voice()
    if ref_audio:
        samples, rate = decode_reference(ref_audio, max_bytes=len(ref_audio), max_s=120)
        prepared = talker.prepare_voice(VoiceSource([Clip(samples, rate, ref_text)]))
        key = str(hash((ref_audio, ref_text)))
        talker_voice, decoder_voice = Voice("", key, prepared.talker), Voice("", key, prepared.decoder)

    request = TalkRequest(
        text, segment_seed(seed, 0), talker_voice, max_frames=max_new_tokens, stream_seed=seed
    )
    slot, steps = talker.open(talker.prompt(request)), []
    while not steps or not steps[-1].finish:
        steps += talker.step([(slot, 100_000)])
    talker.close(slot)
    frames = Frames.join([step.frames for step in steps])

    slot = decoder.open(DecodeRequest(request.seed, decoder_voice, 0, len(frames)))
    pieces = list(decoder.decode([Feed(slot, frames, last=True)]))
    while not pieces[-1].finished:
        pieces += decoder.decode([Feed(slot, frames[:0], last=True)])
    decoder.close(slot)
    samples = np.concatenate([piece.samples for piece in pieces])
    pcm = np.rint(np.clip(samples, -1, 1) * 32767).astype("<i2").tobytes()
    return frames, LeadTrimmer(decoder.spec.sample_rate).feed(pcm, last=True)
