"""VoxCPM2 or the dense Ming beside their reference modules, at full size with random weights, on the CPU.

    python -m benchmarks.latent voxcpm2 --threads 1
    python -m benchmarks.latent ming_tts --threads 1

Both sides run talker and VAE, in float32, with a voice that is already prepared. They take turns, so that a
machine whose speed drifts slows both alike, and times are the process's CPU time. The references serve one
request at a time, so their throughput for any number of streams is that of one.

So that both fit in a few gigabytes, all the layers of a transformer hold the same weights. The arithmetic is
the real model's, and so is the memory traffic wherever a layer (50 MB or more) outgrows the CPU's cache.
"""

import argparse
import json
import re
import statistics
import tempfile
import time
from collections import defaultdict
from itertools import islice
from pathlib import Path
from unittest.mock import patch

import torch
from torch.overrides import TorchFunctionMode
from transformers.initialization import no_init_weights

from legato.contract.decoder import DecodeRequest, Feed
from legato.contract.pipeline import resolve
from legato.contract.talker import TalkRequest
from legato.contract.voices import Voice
from legato.models.registry import PIPELINES
from legato.nn.weights import Weights
from legato.synthetic import ming, voxcpm2
from legato.synthetic.random_weights import random_tensors
from tests.support.latent import clip, load_decoder, load_talker, voices
from tests.support.ming import ReferenceMing
from tests.support.voxcpm2 import makers_model, prompt_cache

TEXT = "The quick brown fox jumps over the lazy dog, then trots home."
TRANSCRIPT = "This is the voice that the model should copy. "
CLIP_S = 5
STREAMS = 8


class MakersVoxCpm:
    patches_before_first_audio = 3  # vae_decode_every, in vLLM-Omni's deploy file
    throughput_target = 1.5

    def __init__(self, folder, full):
        content = voxcpm2.config_json(full)
        (folder / "config.json").write_text(json.dumps(content))
        config = voxcpm2.Config.model_validate(content)
        self._talker = shared_tensors(voxcpm2.talker_layout(config))
        self._vae = voxcpm2.vae_tensors(config.audio_vae_config)
        self.model = makers_model(folder, self._talker, self._vae)
        self._cache = prompt_cache(self.model, clip(CLIP_S, 16_000, TRANSCRIPT), "both")

    def tensors(self, path):
        return self._vae if path.stem == "audiovae" else self._talker

    def speak(self):
        """Makes and decodes one patch for each item."""
        return self.model.generate_with_prompt_cache_streaming(TEXT, self._cache)


class OmniMing:
    patches_before_first_audio = 4  # initial_latent_chunk_size
    throughput_target = 1.1

    def __init__(self, folder, full):
        content = ming.config_json(moe=False, full=full)
        (folder / "config.json").write_text(json.dumps(content))
        self._tensors = shared_tensors(ming.checkpoint_layout(ming.Config.model_validate(content)))
        self.model = ReferenceMing(folder, self._tensors)
        self._frames = self.model.encode(clip(CLIP_S, 44_100).samples)
        self._voice = {
            "speakers": self.model.spk_head(torch.randn(1, 192)),
            "clip": self.model.aggregator(self._frames.view(-1, 4, 64))[:, 0],
            "transcript": TRANSCRIPT,
        }

    def tensors(self, path):
        return self._tensors

    def speak(self):
        state, cache = (None, None, None), None
        for made in self.model.patches(self.model.prompt(TEXT, **self._voice), self._frames):
            audio, state, cache = self.model.vae.decode(made, cache, use_cache=True, stream_state=state)
            yield audio


PEERS = {"voxcpm2": MakersVoxCpm, "ming_tts": OmniMing}


def shared_tensors(layout):
    """Random weights in which the layers of each transformer are one, and the stop head never fires."""
    stands_for = {key: re.sub(r"\.(layers|blocks)\.\d+\.", r".\1.0.", key) for key in layout}
    tensors = random_tensors({key: layout[key] for key in set(stands_for.values())})
    return {
        key: tensors[first] * 0 if "stop_head" in key else tensors[first] for key, first in stands_for.items()
    }


class SharedConversions(TorchFunctionMode):
    """Keeps such layers one through our loader: fusing or packing the same tensors gives the same result."""

    def __init__(self):
        super().__init__()
        self._done = {}

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function not in (torch.cat, torch.ops.mkldnn._reorder_linear_weight):
            return function(*args, **(kwargs or {}))
        sources = args[0] if function is torch.cat else args[:1]
        key = (function, *((source.data_ptr(), source.shape) for source in sources))
        if key not in self._done:
            self._done[key] = function(*args, **(kwargs or {})), sources  # held, so no address is reused
        return self._done[key][0]


def load_both(pipeline, folder, full):
    """A tiny checkpoint supplies the small files. The weights never touch the disk."""
    resolve(PIPELINES[pipeline].random_checkpoint)(folder, False)
    with no_init_weights():
        peer = PEERS[pipeline](folder, full)
    with (
        SharedConversions(),
        patch.object(Weights, "open", lambda path: Weights("random", peer.tensors(path))),
    ):
        return load_talker(pipeline, folder, memory_fraction=0.9), load_decoder(pipeline, folder), peer


class Streams:
    """Some of our streams, advanced together."""

    def __init__(self, talker, decoder, voice_pair, count):
        self._talker, self._decoder = talker, decoder
        self._talking = [
            talker.open(talker.prompt(TalkRequest(TEXT, n, voice_pair[0]))) for n in range(count)
        ]
        self._decoding = [decoder.open(DecodeRequest(n, voice_pair[1])) for n in range(count)]

    def step(self):
        """Returns how many streams gave audio."""
        spoken = self._talker.step([(slot, 1) for slot in self._talking])
        if any(result.finish for result in spoken):
            raise SystemExit("a stream ended before the measurement did: use fewer rounds")
        feeds = [Feed(slot, result.frames) for slot, result in zip(self._decoding, spoken, strict=True)]
        return sum(len(result.samples) > 0 for result in self._decoder.decode(feeds))

    def start(self):
        while self.step() < len(self._talking):
            pass
        return self

    def close(self):
        for talking, decoding in zip(self._talking, self._decoding, strict=True):
            self._talker.close(talking)
            self._decoder.close(decoding)


def race(talker, decoder, peer, rounds):
    """The median seconds of each measurement."""
    seconds = defaultdict(list)

    def timed(name, function, *arguments):
        started = time.process_time()
        result = function(*arguments)
        seconds[name].append(time.process_time() - started)
        print(f"{name}: {seconds[name][-1]:.2f} s", flush=True)
        return result

    voice_pair = voices(talker, clip(CLIP_S, 16_000, TRANSCRIPT))
    # Their prompts are not timed, so the batch does without a voice.
    batch = Streams(talker, decoder, (Voice(), Voice()), STREAMS).start()
    Streams(talker, decoder, voice_pair, 1).start().close()
    for _ in range(rounds):
        ours = timed("our first audio", lambda: Streams(talker, decoder, voice_pair, 1).start())
        theirs = peer.speak()
        timed("their first audio", list, islice(theirs, peer.patches_before_first_audio))
        timed("our patch", ours.step)
        timed("their patch", next, theirs)
        timed("our batch", batch.step)
        timed("their patch", next, theirs)
        timed("our patch", ours.step)
        theirs.close()
        ours.close()
    return {name: statistics.median(values) for name, values in seconds.items()}


def report(seconds, peer):
    rows = [
        ("one stream, a patch", seconds["our patch"], seconds["their patch"], 1.0),
        (
            f"{STREAMS} streams, a patch",
            seconds["our batch"] / STREAMS,
            seconds["their patch"],
            peer.throughput_target,
        ),
        ("first audio", seconds["our first audio"], seconds["their first audio"], 2.0),
    ]
    print(f"\n{'':22}{'Legato':>9}{'reference':>11}{'speed-up':>10}")
    for name, ours, theirs, target in rows:
        verdict = "met" if theirs / ours >= target else "MISSED"
        print(f"{name:22}{ours:7.2f} s{theirs:9.2f} s{theirs / ours:9.2f}x  target {target}x: {verdict}")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("pipeline", choices=PEERS)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--tiny", action="store_true", help="try the script itself, in seconds")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)

    with tempfile.TemporaryDirectory() as name, torch.no_grad():
        talker, decoder, peer = load_both(options.pipeline, Path(name), not options.tiny)
        report(race(talker, decoder, peer, options.rounds), peer)


if __name__ == "__main__":
    main()
