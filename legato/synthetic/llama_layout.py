"""The keys under which transformers stores a Llama or Qwen2 stack."""

from legato.nn.llama import LlamaConfig
from legato.synthetic.random_weights import Layout


def add_swiglu(layout: Layout, name: str, width: int, ffn_width: int) -> None:
    layout.linear(f"{name}.gate_proj", ffn_width, width, bias=False)
    layout.linear(f"{name}.up_proj", ffn_width, width, bias=False)
    layout.linear(f"{name}.down_proj", width, ffn_width, bias=False)


def add_llama_stack(layout: Layout, name: str, config: LlamaConfig) -> None:
    """Everything but the embedding table."""
    width = config.width
    for number in range(config.layers):
        layer = f"{name}.layers.{number}"
        for part, heads in (("q", config.heads), ("k", config.kv_heads), ("v", config.kv_heads)):
            layout.linear(f"{layer}.self_attn.{part}_proj", heads * config.head_size, width, config.qkv_bias)
        layout.linear(f"{layer}.self_attn.o_proj", width, config.heads * config.head_size, bias=False)
        add_swiglu(layout, f"{layer}.mlp", width, config.ffn_width)
        layout.norm(f"{layer}.input_layernorm", width, bias=False)
        layout.norm(f"{layer}.post_attention_layernorm", width, bias=False)
    layout.norm(f"{name}.norm", width, bias=False)
