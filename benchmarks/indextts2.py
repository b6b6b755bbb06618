"""IndexTTS2 beside the reference modules, on the same random weights at full size.

    python -m benchmarks.indextts2

The reference does what vLLM-Omni does for a voice that it has cached: both conformers, one sampled sequence
whose states are the latents, the flow and BigVGAN. Its GPT-2 is the makers' module. The makers' own beams and
second pass would cost more. The two sides take turns in each part, so that a machine whose speed drifts slows
both alike. Times are by the clock, so the machine must be idle. It needs 6 GB of disk and 12 GB of memory.
"""

import argparse
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from legato.contract.decoder import DecodeRequest, Feed
from legato.contract.frames import Frames
from legato.contract.settings import StageSettings
from legato.contract.talker import TalkRequest
from legato.contract.voices import Voice, VoiceSource
from legato.models.indextts2 import decoder, files, talker
from legato.models.indextts2.config import MEL_BINS, SAMPLE_RATE, CodecConfig
from legato.models.indextts2.windows import mel_frames
from legato.nn import noise
from legato.nn.weights import Weights
from legato.synthetic import indextts2 as synthetic
from tests.support import indextts2 as support

TEXT = "The ferry left at dawn, and by noon the island was a thin grey line behind us."
SEED = 1
# The reference's encoders take only full-width features.
TINY = replace(
    synthetic.TINY,
    config=synthetic.TINY.config.model_copy(update={"semantic_codec": CodecConfig(vocos_num_layers=1)}),
    w2v_bert={"intermediate_size": 32},
)


class Clock:
    """Seconds by (side, part). A span inside another is charged to itself alone."""

    def __init__(self):
        self.seconds = Counter()

    @contextmanager
    def __call__(self, side, part):
        start, charged = time.perf_counter(), self.seconds.total()
        yield
        self.seconds[side, part] += time.perf_counter() - start - (self.seconds.total() - charged)

    def total(self, side):
        return sum(seconds for (owner, _), seconds in self.seconds.items() if owner == side)


class Reference:
    def __init__(self, folder, sizes):
        def tensors(file):
            weights = Weights.open(folder / file)
            return {key: weights.take(key) for key in weights.keys()}  # noqa: SIM118

        self.gpt = support.reference_talker(sizes.config, tensors(files.GPT))
        self.s2mel = support.reference_s2mel(sizes.config, tensors(files.S2MEL))
        self.codec = support.reference_codec(sizes.config, tensors(files.CODEC.local_weights))
        self.bigvgan = support.reference_bigvgan(sizes.vocoder, tensors(files.BIGVGAN.local_weights))

    def encode(self, features):
        length = torch.tensor([features.shape[1]])
        return self.gpt.get_conditioning(features.mT, length) + self.gpt.get_emovec(features, length)

    def talk(self, speaker, text, codes):
        """Yields each step's state. `codes` grows as our side samples, so that both say the same."""
        gpt = self.gpt
        conditions = torch.cat([speaker, gpt.speed_emb.weight.flip(0)[None]], dim=1)
        _, inputs, _ = gpt.prepare_gpt_inputs(conditions, torch.tensor([text]))
        cache = None
        for position in range(gpt.max_mel_tokens):
            code = codes[position - 1] if position else gpt.start_mel_token
            row = (gpt.mel_embedding.weight[code] + gpt.mel_pos_embedding.emb.weight[position])[None, None]
            rows = row if position else torch.cat([inputs, row], dim=1)
            output = gpt.gpt(inputs_embeds=rows, past_key_values=cache, use_cache=True)
            cache, state = output.past_key_values, gpt.final_norm(output.last_hidden_state[0, -1])
            gpt.mel_head(state)
            yield state


def race_talkers(clock, ours, theirs, request, features, first_codes):
    """Our frames, the reference's latents, and what our first `first_codes` codes cost."""
    with clock("reference", "conformers"):
        speaker = theirs.encode(features)
    with clock("ours", "talker"):
        slot = ours.open(ours.prompt(request))
    parts, codes, states, finish, first_s = [], [], [], None, 0.0
    steps = theirs.talk(speaker, ours.encode(request.text), codes)
    while finish is None:
        with clock("ours", "talker"):
            (spoken,) = ours.step([(slot, 1)])
        finish = spoken.finish
        parts.append(spoken.frames)
        codes += spoken.frames.tokens[:, 0].tolist()
        if len(codes) <= first_codes:
            first_s = clock.total("ours")
        with clock("reference", "talker"):
            states += [next(steps) for _ in range(len(spoken.frames))]
    ours.close(slot)
    with clock("reference", "talker"):
        latents = theirs.s2mel["gpt_layer"][:2](torch.stack(states))
    return Frames.join(parts), latents, first_s


def calls(model, voice, frames, last):
    """Yields the samples of each call that a stage would make to decode `frames`."""
    slot = model.open(DecodeRequest(SEED, voice))
    yield model.decode([Feed(slot, frames, last)])[0].samples
    while model.wanted(slot) == 0:
        yield model.decode([Feed(slot, frames[:0], last)])[0].samples
    model.close(slot)


def race_decoders(clock, whole, streamed, theirs, voice, frames, latents, steps):
    """Both sides' audio for the segment. The streamed decoder's first chunk takes turns with them."""
    first_codes = streamed.wanted(streamed.open(DecodeRequest(SEED, voice)))
    runs = {
        "ours": calls(whole, voice, frames, True),
        "streamed": calls(streamed, voice, frames[:first_codes], False),
    }
    heard = {side: [] for side in runs}

    def take_a_turn(*_):
        for side, run in runs.items():
            with clock(side, "code2wav"):
                samples = next(run, None)
            if samples is not None:
                heard[side].append(samples)

    length, arrays = mel_frames(len(frames)), voice.arrays
    prompt = support.reference_content(theirs.s2mel, theirs.codec, arrays["codes"], None, len(arrays["mel"]))
    start = noise.normal(torch.tensor(SEED), torch.arange(length), MEL_BINS)
    for module in (theirs.s2mel["cfm"].estimator, *(stage[0] for stage in theirs.bigvgan.ups)):
        module.register_forward_pre_hook(take_a_turn)
    with clock("reference", "code2wav"):
        content = support.reference_content(theirs.s2mel, theirs.codec, frames.tokens[:, 0], latents, length)
        content = torch.cat([prompt, content], dim=1)
        mel = support.reference_mel(theirs.s2mel, content, arrays["mel"], arrays["style"], start, steps)
        exact = theirs.bigvgan(mel).flatten().numpy()
    for side, run in runs.items():
        with clock(side, "code2wav"):
            heard[side] += list(run)
    return np.concatenate(heard["ours"]), np.concatenate(heard["streamed"]), exact


def report(clock, first_talk_s):
    print(f"\n{'':12}{'Legato':>10}{'reference':>12}")
    for part in ("conformers", "talker", "code2wav"):
        print(f"{part:12}{clock.seconds['ours', part]:8.1f} s{clock.seconds['reference', part]:10.1f} s")
    ours, theirs, first = (
        clock.total("ours"),
        clock.total("reference"),
        first_talk_s + clock.total("streamed"),
    )
    print(f"{'in all':12}{ours:8.1f} s{theirs:10.1f} s\n")
    speed, share = theirs / ours, first / theirs
    print(f"Whole mode: {speed:.2f}x as fast. Target 1.15x: {'met' if speed >= 1.15 else 'MISSED'}")
    print(
        f"Streamed first audio: {first:.1f} s, {share:.3f} of the reference's time for the segment. "
        f"Target 1/3: {'met' if share <= 1 / 3 else 'MISSED'}"
    )


@torch.inference_mode()
def run(folder, sizes, options):
    synthetic.write_speech_models(folder, sizes)
    settings = StageSettings("indextts2", str(folder), memory_fraction=0.6)
    # One Euler step a call, so that the turns are short.
    sliced = replace(settings, options={"diffusion_steps": options.steps}, max_num_batched_tokens=1)
    ours, theirs = talker.load(settings), Reference(folder, sizes)
    streamed, whole = decoder.load(sliced), decoder.load(replace(sliced, streaming=False))

    features = []
    ours.voices.features.register_forward_hook(lambda _, __, output: features.append(output[None]))
    prepared = ours.prepare_voice(VoiceSource([support.hum(options.prompt_s)]))
    voice = Voice(key="voice", arrays=prepared.decoder)
    request = TalkRequest(TEXT, SEED, Voice(arrays=prepared.talker), max_frames=round(50 * options.output_s))

    clock, first_codes = Clock(), streamed.wanted(streamed.open(DecodeRequest(SEED, voice)))
    frames, latents, first_talk_s = race_talkers(clock, ours, theirs, request, features[0], first_codes)
    print(
        f"{len(frames)} codes; latents differ by {np.abs(frames.latents - latents.numpy()).max():.1e}",
        flush=True,
    )
    audio, first, exact = race_decoders(clock, whole, streamed, theirs, voice, frames, latents, options.steps)
    print(
        f"{len(audio) / SAMPLE_RATE:.2f} s of audio; samples differ by {np.abs(audio - exact).max():.1e} "
        f"({support.decibels(audio, exact):.0f} dB). Streamed, {first_codes} codes give the first "
        f"{len(first) / SAMPLE_RATE:.2f} s."
    )
    if support.decibels(audio, exact) < 60:
        raise SystemExit("The two sides made different audio, so their times cannot be compared.")
    report(clock, first_talk_s)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--prompt-s", type=float, default=5)
    parser.add_argument("--output-s", type=float, default=10)
    parser.add_argument("--steps", type=int, default=12, help="Euler steps, on both sides")
    parser.add_argument("--tiny", action="store_true", help="try the script itself")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    with tempfile.TemporaryDirectory() as folder:
        run(Path(folder), TINY if options.tiny else synthetic.FULL, options)


if __name__ == "__main__":
    main()
