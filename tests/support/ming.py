"""Ming-omni-tts from reference modules (vLLM-Omni's and transformers'), on a checkpoint folder's weights."""

import json
from contextlib import contextmanager
from unittest.mock import patch

import torch
from safetensors.torch import load_file
from tokenizers import Tokenizer
from transformers import PreTrainedTokenizerFast, Qwen2Config, Qwen2Model, Qwen2MoeConfig, Qwen2MoeModel

from legato.nn import noise
from tests.support.references import reference

_MODELS = "vllm_omni.model_executor.models"


def _under(tensors, prefix):
    return {key.removeprefix(prefix): tensor for key, tensor in tensors.items() if key.startswith(prefix)}


def _loaded(module, tensors):
    module.load_state_dict(tensors, assign=True)
    return module.float()


def _moe_backbone(llm, tensors):
    """Qwen2-MoE is Bailing's layer with a gate on the shared expert: held at one half, and made up for."""
    sizes = {key: value for key, value in llm.items() if key not in ("model_type", "rope_scaling")}
    shared = llm["num_shared_experts"] * llm["moe_intermediate_size"]
    config = Qwen2MoeConfig(**sizes, qkv_bias=False, shared_expert_intermediate_size=shared)
    kv_width = config.hidden_size // config.num_attention_heads * config.num_key_value_heads
    state = {"embed_tokens.weight": tensors["word_embeddings.weight"], "norm.weight": tensors["norm.weight"]}
    for number in range(config.num_hidden_layers):
        ours = {k.removesuffix(".weight"): v for k, v in _under(tensors, f"layers.{number}.").items()}
        gate, up, down = (
            torch.stack([ours[f"mlp.experts.{expert}.{part}_proj"] for expert in range(config.num_experts)])
            for part in ("gate", "up", "down")
        )
        q, k, v = ours["attention.query_key_value"].split([config.hidden_size, kv_width, kv_width])
        layer = {
            "self_attn.q_proj.weight": q,
            "self_attn.k_proj.weight": k,
            "self_attn.v_proj.weight": v,
            "self_attn.o_proj.weight": ours["attention.dense"],
            "mlp.gate.weight": ours["mlp.gate"],
            "mlp.experts.gate_up_proj": torch.cat([gate, up], dim=1),
            "mlp.experts.down_proj": down,
            "mlp.shared_expert.gate_proj.weight": ours["mlp.shared_experts.gate_proj"],
            "mlp.shared_expert.up_proj.weight": ours["mlp.shared_experts.up_proj"],
            "mlp.shared_expert.down_proj.weight": 2 * ours["mlp.shared_experts.down_proj"],
            "mlp.shared_expert_gate.weight": torch.zeros(1, config.hidden_size),
            "input_layernorm.weight": ours["input_layernorm"],
            "post_attention_layernorm.weight": ours["post_attention_layernorm"],
        }
        state |= {f"layers.{number}.{key}": tensor for key, tensor in layer.items()}
    return _loaded(Qwen2MoeModel(config), state)


class ReferenceMing(torch.nn.Module):
    """In float32, loaded strictly. No package has the loop around the parts: `patches` is our reading."""

    def __init__(self, folder):
        super().__init__()
        config = json.loads((folder / "config.json").read_text())
        tensors = {
            key: value for file in folder.glob("*.safetensors") for key, value in load_file(file).items()
        }
        llm, width = config["llm_config"], config["llm_config"]["hidden_size"]
        self.variant = "dense" if config["model_type"] == "dense" else "moe"
        self.tokenizer = PreTrainedTokenizerFast(
            tokenizer_object=Tokenizer.from_file(str(folder / "tokenizer.json"))
        )
        if self.variant == "moe":
            self.backbone = _moe_backbone(llm, _under(tensors, "model.model."))
        else:
            self.backbone = _loaded(Qwen2Model(Qwen2Config.from_dict(llm)), _under(tensors, "model.model."))
        flow = reference(f"{_MODELS}.common.ming.cfm_head").FlowLoss(64, width, **config["ditar_config"])
        self.flow = _loaded(flow, _under(tensors, "flowloss."))
        aggregator = reference(f"{_MODELS}.common.ming.aggregator").Aggregator(
            in_channels=64, llm_input_dim=width, **config["aggregator_config"]
        )
        self.aggregator = _loaded(aggregator, _under(tensors, "linear_proj_audio."))
        vae = reference(f"{_MODELS}.common.ming.audio_vae")
        # The makers' transformers 4.52.4 lets FlashAttention see one position more than later versions do.
        for half in ("enc_kwargs", "dec_kwargs"):
            config["audio_tokenizer_config"][half]["backbone"]["sliding_window"] += 1
        self.vae = _loaded(
            vae.AudioVAE(vae.AudioVAEConfig(**config["audio_tokenizer_config"])), _under(tensors, "audio.")
        )
        self.stop_head = _loaded(torch.nn.Linear(width, 2), _under(tensors, "stop_head."))
        self.spk_head = _loaded(torch.nn.Linear(192, width), _under(tensors, "spk_head."))
        self.assembly = reference(f"{_MODELS}.ming_tts.prompt_assembly")
        self.eval().requires_grad_(False)

    def prompt(self, text, *, speakers, clip=None, transcript=None, instruction=None, task=None):
        """[1, positions, width], from embeddings: `speakers` [n, width] and `clip` [patches, width]."""
        ids = self.assembly.build_prompt_token_ids(
            self.variant,
            self.tokenizer,
            prompt=task or self.assembly.DEFAULT_PROMPT,
            text=text,
            instruction=instruction,
            prompt_text=transcript,
            speaker_count=len(speakers),
            prompt_patch_count=0 if clip is None else len(clip),
        )
        ids = torch.tensor(ids)
        inputs = self.backbone.embed_tokens(ids)
        opener = self.tokenizer.convert_tokens_to_ids(
            "<spk>" if self.variant == "moe" else "<|vision_start|>"
        )
        inputs[(ids == opener).roll(1)] = speakers
        if clip is not None:
            inputs[-len(clip) :] = clip
        return inputs[None]

    def patches(self, inputs, clip_frames=None, **sampling):
        """Yields each patch [1, 4, 64], up to the one that comes with the stop."""
        frames, cache = torch.zeros(1, 32, 64), None
        if clip_frames is not None:
            frames = torch.cat([frames, clip_frames], dim=1)
        for step in range(200):
            output = self.backbone(inputs_embeds=inputs, past_key_values=cache, use_cache=True)
            hidden, cache = output.last_hidden_state[:, -1:], output.past_key_values
            made = self.flow.sample(hidden, frames[:, -32:], patch_size=4, **sampling)
            yield made
            if step > 3 and self.stop_head(hidden).softmax(-1)[0, 0, 1] > 0.5:
                return
            inputs, frames = self.aggregator(made), torch.cat([frames, made], dim=1)

    def encode(self, audio):
        """Frames [1, n, 64] for a 44.1 kHz clip, with the posterior noise that ours uses."""
        audio = torch.nn.functional.pad(torch.as_tensor(audio), (0, -len(audio) % 14_112))

        def draw(mean):
            return noise.normal(torch.tensor(0), torch.arange(mean.shape[2]), 64).T[None]

        with patch.object(torch, "randn_like", draw):
            return self.vae.encode_latent(audio[None], torch.tensor([len(audio)]))[0].clone()


@contextmanager
def our_noise(seed):
    """Within the block, the reference solver draws what ours would: a start, then once after each step."""
    index, later = -1, iter(())

    def start(*_, **__):
        nonlocal index, later
        index += 1
        first, *rest = noise.normal(torch.tensor(seed), torch.tensor(index), 2560).view(10, 1, 4, 64)
        later = iter([*rest, torch.zeros_like(first)])
        return first.mT

    with patch.object(torch, "randn", start), patch.object(torch, "randn_like", lambda _: next(later)):
        yield
