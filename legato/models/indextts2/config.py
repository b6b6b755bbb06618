"""The sizes in a checkpoint's configuration files, under their own names. Defaults are the release's."""

from pydantic import BaseModel, ConfigDict, Field, PositiveInt

SAMPLE_RATE = 22_050
MEL_BINS = 80
MEL_HOP = 256
STYLE_WIDTH = 192
LATENT_WIDTH = 128
"""The narrowest point of the three linear layers between the talker and the flow: where the stages meet."""


class Section(BaseModel):
    model_config = ConfigDict(frozen=True)


class ConformerConfig(Section):
    """The sizes of the speaker encoder or the emotion encoder."""

    output_size: PositiveInt = 512
    linear_units: PositiveInt = 2048
    attention_heads: PositiveInt = 8
    num_blocks: PositiveInt = 6
    perceiver_mult: PositiveInt = 2


class GptConfig(Section):
    """The sizes and special tokens of the talker."""

    model_dim: PositiveInt = 1280
    heads: PositiveInt = 20
    layers: PositiveInt = 24
    max_mel_tokens: PositiveInt = 1815
    max_text_tokens: PositiveInt = 600
    number_text_tokens: PositiveInt = 12_000
    number_mel_codes: PositiveInt = 8194
    start_mel_token: int = 8192
    stop_mel_token: int = 8193
    start_text_token: int = 0
    stop_text_token: int = 1
    condition_num_latent: PositiveInt = 32
    condition_module: ConformerConfig = ConformerConfig()
    emo_condition_module: ConformerConfig = ConformerConfig(
        linear_units=1024, attention_heads=4, num_blocks=4
    )


class CodecConfig(Section):
    """The sizes of MaskGCT's semantic codec."""

    codebook_size: PositiveInt = 8192
    codebook_dim: PositiveInt = 8
    hidden_size: PositiveInt = 1024
    """Also the width of w2v-BERT's features."""
    vocos_dim: PositiveInt = 384
    vocos_intermediate_dim: PositiveInt = 2048
    vocos_num_layers: PositiveInt = 12


class RegulatorConfig(Section):
    """The sizes of the length regulator."""

    channels: PositiveInt = 512
    sampling_ratios: tuple[int, ...] = (1, 1, 1, 1)
    """Only their number matters: one convolution each."""


class DitConfig(Section):
    """The sizes of the flow's transformer."""

    hidden_dim: PositiveInt = 512
    num_heads: PositiveInt = 8
    depth: PositiveInt = 13


class WaveNetConfig(Section):
    """The sizes of the flow's WaveNet head."""

    hidden_dim: PositiveInt = 512
    num_layers: PositiveInt = 8
    kernel_size: PositiveInt = 5


class FlowConfig(Section):
    """The sizes of the flow's three parts."""

    length_regulator: RegulatorConfig = RegulatorConfig()
    DiT: DitConfig = DitConfig()
    wavenet: WaveNetConfig = WaveNetConfig()


class Config(Section):
    """The checkpoint's `config.yaml`."""

    gpt: GptConfig
    semantic_codec: CodecConfig
    s2mel: FlowConfig
    emo_num: tuple[PositiveInt, ...] = Field(default=(3, 17, 2, 8, 4, 5, 10, 24), min_length=8, max_length=8)
    """How many rows of the emotion tables belong to each emotion."""


class VocoderConfig(Section):
    """BigVGAN's `config.json`."""

    upsample_initial_channel: PositiveInt = 1536
    upsample_rates: tuple[PositiveInt, ...] = (4, 4, 2, 2, 2, 2)
    upsample_kernel_sizes: tuple[PositiveInt, ...] = (8, 8, 4, 4, 4, 4)
    resblock_kernel_sizes: tuple[PositiveInt, ...] = (3, 7, 11)
    resblock_dilation_sizes: tuple[tuple[PositiveInt, ...], ...] = ((1, 3, 5),) * 3


RELEASE = Config(gpt=GptConfig(), semantic_codec=CodecConfig(), s2mel=FlowConfig())
