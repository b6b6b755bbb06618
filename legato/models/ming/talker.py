"""Ming's talker: lays out a request's prompt for the engine."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from legato.contract.settings import StageSettings
from legato.contract.talker import TalkRequest
from legato.contract.voices import PreparedVoice, Voice, VoiceSource
from legato.engine.batching import Engine
from legato.engine.head import EmbeddedPrompt
from legato.engine.talker import EngineTalker, start_engine
from legato.models.common.speaker import SpeakerEncoder
from legato.models.latent.inputs import (
    choice_param,
    number_param,
    read_tokenizer,
    voice_rows,
    voice_text,
)
from legato.models.ming import DENSE, dialogue, prompt, vae_encoder, voice
from legato.models.ming.backbone import load_backbone, stock_backbone
from legato.models.ming.config import SPEAKER_WIDTH, Config
from legato.models.ming.head import MingHead, Sampling, load_head
from legato.models.ming.instructions import caption
from legato.models.ming.reading import READING
from legato.nn.checkpoint import find_checkpoint, read_config
from legato.nn.device import place
from legato.nn.packing import pack_linears
from legato.nn.transfer import upload
from legato.nn.weights import Weights

_MAX_PATCHES = {"speech": 200, "music": 400, "sound": 200}
_SOUND_SAMPLING = Sampling(cfg=4.5, sigma=0.3, temperature=2.5)


class MingTalker(EngineTalker):
    capabilities = replace(
        READING,
        open_voice_names=True,
        max_speaker_clips=dialogue.MAX_SPEAKERS,
        speaker_embedding_width=SPEAKER_WIDTH,
        instructions=True,
        params=("task", "cfg", "sigma", "temperature"),
    )

    def __init__(
        self,
        engine: Engine,
        head: MingHead,
        build_prompt: prompt.PromptBuilder,
        prepare: voice.VoicePreparer,
        max_patches: int | None,
    ) -> None:
        super().__init__(engine)
        self._head = head
        self._build_prompt = build_prompt
        self._prepare = prepare
        self._max_patches = max_patches

    def prepare_voice(self, source: VoiceSource) -> PreparedVoice:
        return self._prepare(source)

    def embed_prompt(self, request: TalkRequest) -> EmbeddedPrompt:
        head, width = self._head, self._head.embed_tokens.embedding_dim
        task = choice_param(request.params, "task", "speech", list(prompt.TASKS))
        sampling = _sampling(request.params, _SOUND_SAMPLING if task == "sound" else Sampling())
        speakers = voice_rows(request.voice, voice.SPEAKERS, width)
        if task == "speech" and not len(speakers):
            speakers = np.zeros((1, width), np.float32)  # how the model is told to choose a voice itself
        text = dialogue.lay_out(request.text, len(speakers), "input") if len(speakers) > 1 else request.text
        described = caption(request.instructions, request.voice.name)
        # Speech that continued the clip would keep its manner. With a caption, the makers omit it.
        continued = request.voice if described is None else Voice()
        layout = self._build_prompt(
            task,
            " " + text.lstrip() if task == "music" else text,
            len(speakers),
            voice_text(continued, voice.TRANSCRIPT),
            described,
        )
        inputs = head.embed_text(layout.ids)
        device, dtype = inputs.device, inputs.dtype
        slots = upload(torch.tensor(layout.speaker_slots, dtype=torch.long), device)
        inputs.index_copy_(0, slots, upload(torch.tensor(speakers), device, dtype))
        clip = upload(torch.tensor(voice_rows(continued, voice.CLIP, width)), device, dtype)
        history = voice_rows(continued, voice.HISTORY, head.latent_width)
        return EmbeddedPrompt(
            inputs=torch.cat([inputs, clip]),
            max_frames=self._max_patches or _MAX_PATCHES[task],
            head_inputs=lambda frames: head.head_inputs(request.seed, sampling, history, frames.latents),
        )


def _sampling(params: Mapping[str, Any], default: Sampling) -> Sampling:
    return Sampling(
        cfg=number_param(params, "cfg", default.cfg, maximum=10),
        sigma=number_param(params, "sigma", default.sigma, maximum=2),
        temperature=number_param(params, "temperature", default.temperature, maximum=10),
    )


def load(settings: StageSettings) -> MingTalker:
    placement = place(settings)
    device, dtype = placement.device, placement.dtype
    folder = find_checkpoint(settings.model, DENSE.files, ["*.safetensors.index.json"])
    config = read_config(Config, folder / "config.json", "Ming-omni-tts")
    build_prompt = prompt.PromptBuilder(read_tokenizer(folder), prompt.MOE if config.is_moe else prompt.DENSE)
    weights = Weights.open(folder)
    head = pack_linears(load_head(config, weights, device, dtype))
    layers = settings.options.get("vae_encoder_layers", vae_encoder.DEFAULT_LAYERS)
    encoder = pack_linears(vae_encoder.load_encoder(config, weights, device, dtype, layers))
    prepare = voice.VoicePreparer(config, SpeakerEncoder(folder / "campplus.onnx"), encoder, head)
    engine = start_engine(
        settings,
        head,
        native=lambda: pack_linears(load_backbone(config, weights, device, dtype)),
        stock=stock_backbone(config, folder),
        max_positions=config.llm_config.max_position_embeddings,
        resident=[encoder],
    )
    return MingTalker(engine, head, build_prompt, prepare, settings.options.get("max_decode_steps"))
