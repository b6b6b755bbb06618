"""VoxCPM2's talker: lays out a request's prompt for the engine."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from legato.contract.settings import StageSettings
from legato.contract.talker import TalkRequest
from legato.contract.voices import PreparedVoice, VoiceSource
from legato.engine.batching import Engine
from legato.engine.head import EmbeddedPrompt, Prefix
from legato.engine.talker import EngineTalker, start_engine
from legato.errors import InvalidRequestError
from legato.models.latent.inputs import (
    choice_param,
    number_param,
    read_tokenizer,
    refuse_unused,
    voice_rows,
    voice_text,
)
from legato.models.voxcpm2 import PIPELINE, RUNTIME, vae, voice, with_graph_options
from legato.models.voxcpm2.backbone import load_backbone
from legato.models.voxcpm2.config import Config
from legato.models.voxcpm2.head import Solver, VoxCpmHead, load_head
from legato.models.voxcpm2.lora import with_adapter
from legato.models.voxcpm2.reading import READING
from legato.models.voxcpm2.text import (
    AUDIO_START,
    REFERENCE_END,
    REFERENCE_START,
    TextEncoder,
    leading_description,
    target_text,
)
from legato.nn.checkpoint import find_checkpoint, read_config
from legato.nn.device import place
from legato.nn.packing import pack_linears
from legato.nn.transfer import upload
from legato.nn.weights import Weights

_CLONE_MODES = ("reference", "continuation", "both")
_MAX_PATCHES = 4096
_MAX_GUIDANCE = 10


class VoxCpmTalker(EngineTalker):
    def __init__(
        self,
        engine: Engine,
        config: Config,
        head: VoxCpmHead,
        encoder: vae.VaeEncoder,
        encode_text: TextEncoder,
        solver: Solver,
    ) -> None:
        super().__init__(engine)
        self._config = config
        self._head = head
        self._encoder = encoder
        self._encode_text = encode_text
        self._solver = solver
        self.capabilities = replace(
            READING,
            max_speaker_clips=1,
            instructions=True,
            params=("clone_mode",) if solver.guidance == 1 else ("clone_mode", "cfg_value"),
        )

    @torch.inference_mode()
    def prepare_voice(self, source: VoiceSource) -> PreparedVoice:
        if len(source.clips) != 1:
            raise InvalidRequestError("VoxCPM2 takes a voice from exactly one clip", param="ref_audio")
        return voice.prepare(source.clips[0], self._config, self._encoder, self._head)

    def embed_prompt(self, request: TalkRequest) -> EmbeddedPrompt:
        head = self._head
        guidance = number_param(request.params, "cfg_value", self._solver.guidance, maximum=_MAX_GUIDANCE)
        mode = _clone_mode(request)
        text = target_text(request.text, request.instructions, request.language, verbatim=request.verbatim)
        max_patches = min(6 * len(self._encode_text(text)) + 10, _MAX_PATCHES)

        after: list[Tensor] = []
        continued = np.empty((0, head.latent_width), np.float32)
        if mode in ("continuation", "both"):
            text = voice_text(request.voice, voice.TRANSCRIPT) + text
            after = [self._clip_inputs(request, voice.CONTINUATION)]
            continued = voice_rows(request.voice, voice.LEAD_IN, head.latent_width)
        embedded = head.embed_text([REFERENCE_START, REFERENCE_END, *self._encode_text(text), AUDIO_START])
        words, before = embedded[2:], list[Tensor]()
        if mode in ("reference", "both"):
            before = [embedded[:1], self._clip_inputs(request, voice.REFERENCE), embedded[1:2]]
        return EmbeddedPrompt(
            inputs=torch.cat([upload(part, words.device, words.dtype) for part in (*before, words, *after)]),
            max_frames=max_patches,
            head_inputs=lambda frames: head.head_inputs(request.seed, guidance, continued, frames.latents),
            # The reference clip comes before the text, so its KV serves all of the voice's requests.
            prefix=Prefix(request.voice.key, sum(map(len, before))) if before and request.voice.key else None,
        )

    def _clip_inputs(self, request: TalkRequest, name: str) -> Tensor:
        return torch.from_numpy(voice_rows(request.voice, name, self._config.base_lm.width + 1).copy())


def _clone_mode(request: TalkRequest) -> str | None:
    arrays = request.voice.arrays
    transcribed = voice.TRANSCRIPT in arrays
    # After a transcript, a description would no longer open the text, and would be read aloud.
    described = bool(request.instructions.strip() or leading_description(request.text))
    default = "both" if transcribed and not described else "reference"
    mode = choice_param(request.params, "clone_mode", default, _CLONE_MODES)
    if mode != "reference" and not transcribed:
        raise InvalidRequestError(f"clone_mode '{mode}' needs a clip and its transcript", param="ref_text")
    if mode != "reference" and described:
        raise InvalidRequestError(
            f"a description of the voice works with clone_mode 'reference', not '{mode}'",
            param="instructions" if request.instructions.strip() else "input",
        )
    return mode if voice.REFERENCE in arrays else None


def load(settings: StageSettings) -> VoxCpmTalker:
    placement = place(settings)
    device, dtype = placement.device, placement.dtype
    folder = find_checkpoint(settings.model, PIPELINE.files)
    config = read_config(Config, folder / "config.json", "VoxCPM2")
    encode_text = TextEncoder(read_tokenizer(folder))
    solver = Solver(
        steps=settings.options.get(RUNTIME + "inference_timesteps", Solver.steps),
        guidance=settings.options.get(RUNTIME + "cfg_value", Solver.guidance),
    )
    weights = Weights.open(folder / "model.safetensors")
    if adapter := settings.options.get(RUNTIME + "startup_lora_path"):
        weights = with_adapter(weights, adapter, dtype)
    head = pack_linears(load_head(config, weights, device, dtype, solver))
    encoder = pack_linears(vae.VaeEncoder(config, vae.open_weights(folder)).to(device))
    engine = start_engine(
        with_graph_options(settings),
        head,
        native=lambda: pack_linears(load_backbone(config, weights, device, dtype)),
        max_positions=config.max_length,
        resident=[encoder],
    )
    refuse_unused(weights)
    return VoxCpmTalker(engine, config, head, encoder, encode_text, solver)
