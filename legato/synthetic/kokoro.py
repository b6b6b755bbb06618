"""A random Kokoro checkpoint. Its ONNX file holds the weights by name, and no graph: Legato needs none."""

import json
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from legato.models.kokoro import GRAPH, SYMBOLS
from legato.models.kokoro.frames import STYLE_CHANNELS, TEXT_CHANNELS
from legato.models.kokoro.phonemes import MAX_TOKENS
from legato.models.kokoro.spectra import BINS
from legato.synthetic.random_weights import Layout, random_tensors

_SYMBOL_COUNT, _ALBERT_WIDTH, _EMBEDDING, _LONGEST_TOKEN = 178, 768, 128, 50
_SYMBOLS = "$ ,;:.!?AIOQTWYabdefhijklmnopstuvwzæðŋɐɑɒɔəɛɜɡɪɹʃʊʌʒʤʧˈˌːθᵊᵻ"
_TOKEN_FRAMES, _PITCH_HZ = 2.4, 180  # about the real model's


def write(folder: Path, full: bool) -> None:
    """Without `full`, the widths that Legato reads from the weights are small."""
    tensors = {name: tensor.numpy() for name, tensor in random_tensors(layout(full)).items()}
    for name, tensor in tensors.items():
        if ".alpha" in name:
            tensor[...] = np.exp(tensor)
        elif name.endswith((".input", ".recurrent")):  # drawn as if all of a direction's rows were its inputs
            tensor *= np.sqrt(tensor.shape[1])
    share = _TOKEN_FRAMES / _LONGEST_TOKEN
    tensors["predictor.duration_proj.linear_layer.bias"] += np.log(share / (1 - share))
    tensors["predictor.F0_proj.bias"] += _PITCH_HZ
    tensors["decoder.generator.conv_post.weight"] *= 0.1
    tensors["decoder.generator.conv_post.bias"][:BINS] -= 2  # the logarithms of the magnitudes

    for subfolder in (Path(GRAPH).parent, "voices"):
        (folder / subfolder).mkdir(exist_ok=True)
    model = onnx.ModelProto()
    for name, tensor in tensors.items():
        wrapper = "decoder" if name.startswith("decoder.") else "encoder"
        model.graph.initializer.append(numpy_helper.from_array(tensor, f"{wrapper}.{name}"))
    onnx.save(model, folder / GRAPH)
    vocabulary = {symbol: number for number, symbol in enumerate(_SYMBOLS)}
    (folder / SYMBOLS).write_text(json.dumps({"model": {"vocab": vocabulary}}))
    styles = np.random.default_rng(0).normal(0, 0.2, (MAX_TOKENS, 2 * STYLE_CHANNELS))
    styles.astype("<f4").tofile(folder / "voices/af_heart.bin")


def layout(full: bool) -> Layout:
    """Every weight that Legato reads, as `weights.Weights` names it."""
    shapes = Layout()
    _albert(shapes, 2048 if full else 32)
    _predictor(shapes, TEXT_CHANNELS // 2 if full else 16)
    _decoder(shapes, 1024 if full else 64)
    return shapes


def _albert(shapes: Layout, inner: int) -> None:
    for name, count in (("word", _SYMBOL_COUNT), ("position", MAX_TOKENS + 2), ("token_type", 2)):
        shapes[f"bert.embeddings.{name}_embeddings.weight"] = (count, _EMBEDDING)
    shapes.norm("bert.embeddings.LayerNorm", _EMBEDDING)
    shapes.linear("bert.encoder.embedding_hidden_mapping_in", _ALBERT_WIDTH, _EMBEDDING)
    layer = "bert.encoder.albert_layer_groups.0.albert_layers.0"
    for name in ("query", "key", "value", "dense"):
        shapes.linear(f"{layer}.attention.{name}", _ALBERT_WIDTH, _ALBERT_WIDTH)
    shapes.linear(f"{layer}.ffn", inner, _ALBERT_WIDTH)
    shapes.linear(f"{layer}.ffn_output", _ALBERT_WIDTH, inner)
    for name in ("attention.LayerNorm", "full_layer_layer_norm"):
        shapes.norm(f"{layer}.{name}", _ALBERT_WIDTH)
    shapes.linear("bert_encoder", TEXT_CHANNELS, _ALBERT_WIDTH)


def _predictor(shapes: Layout, narrow: int) -> None:
    width = TEXT_CHANNELS

    def lstm(name: str, inputs: int) -> None:
        for part, columns in (("input", (inputs,)), ("recurrent", (width // 2,)), ("bias", ())):
            shapes[f"{name}.{part}"] = (2, 2 * width, *columns)

    shapes["text_encoder.embedding.weight"] = (_SYMBOL_COUNT, width)
    for layer in range(3):
        shapes.conv(f"text_encoder.cnn.{layer}.0", width, width, 5)
        shapes |= {f"text_encoder.cnn.{layer}.1.{part}": (width,) for part in ("gamma", "beta")}
        lstm(f"predictor.text_encoder.lstms.{2 * layer}", width + STYLE_CHANNELS)
        shapes.linear(f"predictor.text_encoder.lstms.{2 * layer + 1}.fc", 2 * width, STYLE_CHANNELS)
    lstm("text_encoder.lstm", width)
    for name in ("predictor.lstm", "predictor.shared"):
        lstm(name, width + STYLE_CHANNELS)
    shapes.linear("predictor.duration_proj.linear_layer", _LONGEST_TOKEN, width)
    for name in ("predictor.F0", "predictor.N"):
        for block, (inputs, outputs) in enumerate(
            ((width, 2 * narrow), (2 * narrow, narrow), (narrow, narrow))
        ):
            _styled_block(shapes, f"{name}.{block}", inputs, outputs, doubles=block == 1)
        shapes.conv(f"{name}_proj", 1, narrow, 1)


def _decoder(shapes: Layout, width: int) -> None:
    generator, reminder = "decoder.generator", 64
    for name in ("F0", "N"):
        shapes.conv(f"decoder.{name}_conv", 1, 1, 3)
    shapes.conv("decoder.asr_res.0", reminder, TEXT_CHANNELS, 1)
    _styled_block(shapes, "decoder.encode", TEXT_CHANNELS + 2, width, doubles=False)
    for block in range(4):
        outputs = width // 2 if block == 3 else width
        _styled_block(shapes, f"decoder.decode.{block}", width + reminder + 2, outputs, doubles=block == 3)
    shapes.linear(f"{generator}.m_source.l_linear", 1, 9)
    for level, (up_taps, source_taps, noise_taps) in enumerate(((20, 12, 7), (12, 1, 11))):
        channels = width // 4 >> level
        shapes[f"{generator}.ups.{level}.weight"] = (2 * channels, channels, up_taps)
        shapes[f"{generator}.ups.{level}.bias"] = (channels,)
        shapes.conv(f"{generator}.noise_convs.{level}", channels, 2 * BINS, source_taps)
        _branch(shapes, f"{generator}.noise_res.{level}", channels, noise_taps)
        for branch, taps in enumerate((3, 7, 11), start=3 * level):
            _branch(shapes, f"{generator}.resblocks.{branch}", channels, taps)
    shapes.conv(f"{generator}.conv_post", 2 * BINS, width // 8, 7)


def _styled_block(shapes: Layout, name: str, inputs: int, outputs: int, *, doubles: bool) -> None:
    for link, channels in ((1, inputs), (2, outputs)):
        shapes.linear(f"{name}.norm{link}.fc", 2 * channels, STYLE_CHANNELS)
        shapes.conv(f"{name}.conv{link}", outputs, channels, 3)
    if inputs != outputs:
        shapes.conv(f"{name}.conv1x1", outputs, inputs, 1, bias=False)
    if doubles:
        shapes.conv(f"{name}.pool", inputs, 1, 3)


def _branch(shapes: Layout, name: str, channels: int, taps: int) -> None:
    for part in (f"{link}.{unit}" for link in (1, 2) for unit in range(3)):
        shapes.linear(f"{name}.adain{part}.fc", 2 * channels, STYLE_CHANNELS)
        shapes[f"{name}.alpha{part}"] = (1, channels, 1)
        shapes.conv(f"{name}.convs{part}", channels, channels, taps)
