"""CosyVoice3's code2wav beside vLLM-Omni's, on the same random weights at full size.

    python -m benchmarks.cosyvoice3 --threads 1

vLLM-Omni's own code2wav class is driven by its chunk schedule. The two take turns, a chunk at a time, so
that a machine whose speed drifts slows both alike. Times are the process's CPU time.
"""

import argparse
import math
import time
from contextlib import contextmanager
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch.overrides import TorchFunctionMode

from legato.contract.decoder import DecodeRequest
from legato.contract.settings import StageSettings
from legato.models.cosyvoice3.decoder import CosyVoice3Decoder
from legato.models.cosyvoice3.geometry import SAMPLE_RATE, TOKENS_AHEAD
from legato.models.cosyvoice3.loading import load_flow, load_hift
from legato.nn.device import place
from legato.nn.weights import Weights
from legato.synthetic import cosyvoice3 as sizes
from tests.support.cosyvoice3 import feed, omni_arguments, omni_code2wav, random_tokens, random_voice

TOKENS_PER_S = 25
OMNI_CHUNK = 15  # codec_chunk_frames in its deploy file
TARGETS = {"first chunk": 2.5, "in all": 4.0}


class FlopCounter(TorchFunctionMode):
    """Counts matrix products, convolutions and attention as they run, at a few microseconds a call."""

    def __init__(self):
        super().__init__()
        self.flops = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        if function in (F.linear, F.conv1d, F.conv2d):
            self.flops += 2 * result.numel() * math.prod(args[1].shape[1:])
        elif function is F.scaled_dot_product_attention:
            self.flops += 4 * result.numel() * args[1].shape[-2]
        return result


@dataclass
class Cost:
    seconds: float = 0
    flops: int = 0
    samples: int = 0

    def __add__(self, other):
        return Cost(self.seconds + other.seconds, self.flops + other.flops, self.samples + other.samples)


@contextmanager
def measured(costs):
    cost, start = Cost(), time.process_time()
    with FlopCounter() as counter:
        yield cost
    cost.seconds, cost.flops = time.process_time() - start, counter.flops
    costs.append(cost)


def omni_schedule(prompt_tokens, tokens):
    """The tokens already emitted, and those in hand, at each of vLLM-Omni's calls."""
    emitted, hop, padding = 0, OMNI_CHUNK, -prompt_tokens % OMNI_CHUNK
    while (in_hand := emitted + hop + padding + TOKENS_AHEAD) < tokens:
        yield emitted, in_hand
        emitted, hop, padding = emitted + hop + padding, min(2 * hop, 4 * OMNI_CHUNK), 0
    yield emitted, tokens


def race(decoder, omni, voice, tokens):
    ours, theirs, prompt = [], [], []
    request = DecodeRequest(seed=0, voice=voice, expected_frames=len(tokens))
    with measured(prompt):
        first_user = decoder.open(request)
        feed(decoder, first_user, tokens[:0])
        decoder.close(first_user)

    slot, fed, state = decoder.open(request), 0, None
    first_wanted = decoder.wanted(slot)
    schedule = list(omni_schedule(len(voice.arrays["tokens"]), len(tokens)))
    for emitted, in_hand in schedule:
        last = in_hand == len(tokens)
        while fed < len(tokens) and (last or fed + decoder.wanted(slot) <= in_hand):
            chunk = tokens[fed : fed + decoder.wanted(slot)]
            fed += len(chunk)
            with measured(ours) as cost:
                cost.samples = len(feed(decoder, slot, chunk, last=fed == len(tokens)))
        with measured(theirs) as cost:
            audio, state = omni.forward_streaming(
                *omni_arguments(voice, tokens[:in_hand]),
                cache_state=state,
                token_offset_tokens=emitted,
                finalize=last,
            )
            cost.samples = audio.numel()
        print(f"{in_hand} of {len(tokens)} tokens", flush=True)
    decoder.close(slot)
    print(f"\nFirst audio needs {first_wanted} tokens here, and {schedule[0][1]} in vLLM-Omni.")
    return ours, theirs, prompt[0]


def report(ours, theirs, prompt):
    rows = {
        "first chunk": (ours[0], theirs[0]),
        "in all": (sum(ours, Cost()), sum(theirs, Cost())),
        "first chunk, new voice": (prompt + ours[0], theirs[0]),
        "in all, new voice": (sum(ours, prompt), sum(theirs, Cost())),
    }
    print(f"{'':24}{'Legato':>37}{'vLLM-Omni':>37}  time ratio")
    for name, (mine, other) in rows.items():
        cells = "".join(
            f"{c.seconds:9.2f} s{c.flops / 1e12:7.2f} TFLOP{c.samples / SAMPLE_RATE:7.2f} s out"
            for c in (mine, other)
        )
        ratio = other.seconds / mine.seconds
        verdict = (
            f"  target {TARGETS[name]}x: {'met' if ratio >= TARGETS[name] else 'MISSED'}"
            if name in TARGETS
            else ""
        )
        print(f"{name:24}{cells}{ratio:11.2f}x{verdict}")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--prompt-s", type=float, default=5)
    parser.add_argument("--output-s", type=float, default=10)
    parser.add_argument("--tiny", action="store_true", help="try the script itself, in seconds")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)

    config = sizes.TINY_FLOW if options.tiny else sizes.FULL_FLOW
    flow = sizes.flow_tensors(config)
    hift = sizes.hift_tensors(sizes.TINY_HIFT_WIDTH if options.tiny else sizes.FULL_HIFT_WIDTH)
    settings = StageSettings("cosyvoice3", "random", memory_fraction=0.6)
    placement = place(settings)
    decoder = CosyVoice3Decoder(
        load_flow(Weights("flow", flow), placement.device, placement.dtype),
        load_hift(Weights("hift", hift), placement.device),
        placement,
        settings,
    )
    omni = omni_code2wav(config, flow, hift)
    voice = random_voice(round(options.prompt_s * TOKENS_PER_S))
    report(*race(decoder, omni, voice, random_tokens(round(options.output_s * TOKENS_PER_S))))


if __name__ == "__main__":
    main()
