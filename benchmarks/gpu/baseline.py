"""Times the makers' own `voxcpm` package on a VoxCPM2 checkpoint, and prints each result as a line of JSON.

It serves one request at a time, in this process, with a voice that is already prepared. It runs plainly
first, and then on a GPU under `torch.compile`, which is the makers' default but takes long to start.
"""

import argparse
import json
import statistics
import time
from typing import Any

from transformers.initialization import no_init_weights

from benchmarks.reference_clip import reference_clip
from legato.bench import SENTENCES
from tests.support.references import reference

_TIMED_SENTENCES = 3


def measure(model: Any, voice: Any) -> dict[str, float]:
    for _ in model.generate_with_prompt_cache_streaming(SENTENCES[0], voice, max_len=10):
        pass  # warms up, and compiles
    first_audio, samples, began = [], 0, time.perf_counter()
    for text in SENTENCES[:_TIMED_SENTENCES]:
        asked = time.perf_counter()
        for index, (audio, *_) in enumerate(model.generate_with_prompt_cache_streaming(text, voice)):
            if index == 0:
                first_audio.append(time.perf_counter() - asked)
            samples += audio.numel()
    return {
        "first_audio_p50_s": statistics.median(first_audio),
        "audio_per_s": samples / model.sample_rate / (time.perf_counter() - began),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="the checkpoint's folder")
    parser.add_argument("clip", help="the voice to clone")
    parser.add_argument("device", choices=["cuda", "cpu"])
    options = parser.parse_args()

    makers = reference("voxcpm.model.voxcpm2")
    with no_init_weights():
        model = makers.VoxCPM2Model.from_local(options.model, optimize=False, device=options.device)
    voice = model.build_prompt_cache(reference_clip().transcript, options.clip, options.clip)
    print("\n" + json.dumps({"eager": measure(model, voice)}), flush=True)  # after its progress bars
    if options.device == "cuda":
        print("\n" + json.dumps({"compiled": measure(model.optimize(), voice)}), flush=True)


if __name__ == "__main__":
    main()
