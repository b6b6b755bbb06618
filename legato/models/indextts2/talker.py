"""The talker: text, a voice and an emotion to codes, each with the latent that predicted it."""

from dataclasses import replace
from pathlib import Path

import torch

from legato.contract.settings import StageSettings
from legato.contract.talker import TalkRequest
from legato.contract.voices import PreparedVoice, VoiceSource
from legato.engine.batching import Engine
from legato.engine.head import EmbeddedPrompt, StockBackbone
from legato.engine.talker import EngineTalker, start_engine
from legato.errors import InvalidRequestError
from legato.models.indextts2 import PIPELINE, files, gpt
from legato.models.indextts2.config import STYLE_WIDTH, Config
from legato.models.indextts2.emotion import EMOTION_AUDIO, EmotionParams, EmotionTable, Vector
from legato.models.indextts2.emotion_text import EmotionReader
from legato.models.indextts2.head import CodeHead, load_head
from legato.models.indextts2.reading import READING
from legato.models.indextts2.text import TextEncoder
from legato.models.indextts2.voice import VoicePreparer
from legato.nn.checkpoint import read_config
from legato.nn.device import place
from legato.nn.weights import Weights

_DEFAULT_MAX_CODES = 1500  # 30 s


class IndexTalker(EngineTalker):
    capabilities = replace(
        READING,
        max_speaker_clips=1,
        needs_reference=True,
        params=tuple(EmotionParams.model_fields),
        audio_params=(EMOTION_AUDIO,),
        segment_gap_s=0.2,
    )

    def __init__(
        self,
        engine: Engine,
        head: CodeHead,
        voices: VoicePreparer,
        encode: TextEncoder,
        emotions: EmotionTable,
        read_emotion: EmotionReader | None,
        max_codes: int,
    ) -> None:
        super().__init__(engine)
        self._head, self.voices, self.encode = head, voices, encode
        self._emotions, self._read_emotion = emotions, read_emotion
        self._max_codes = min(max_codes, head.config.max_mel_tokens)

    def prepare_voice(self, source: VoiceSource) -> PreparedVoice:
        return self.voices.prepare(source)

    def embed_prompt(self, request: TalkRequest) -> EmbeddedPrompt:
        if not request.voice.arrays:
            raise InvalidRequestError("IndexTTS2 needs reference audio or a stored voice", param="ref_audio")
        text = self.encode(request.text, request.language, verbatim=request.verbatim)
        if len(text) > (limit := self._head.config.max_text_tokens):
            raise InvalidRequestError(
                f"a segment makes {len(text)} text tokens, and IndexTTS2 takes at most {limit}", param="input"
            )
        speaker = torch.tensor(request.voice.arrays["speaker"] + self._emotion(request))
        return EmbeddedPrompt(
            inputs=self._head.prompt(speaker, text),
            max_frames=self._max_codes,
            head_inputs=lambda frames: self._head.head_inputs(request.seed, frames.tokens[:, 0]),
        )

    def _emotion(self, request: TalkRequest) -> Vector:
        params = EmotionParams.parse(request.params)
        weights = params.emo_vector
        if (text := params.text_to_read(request.text)) is not None:
            if self._read_emotion is None:
                raise InvalidRequestError(
                    "this server has not loaded the model that reads emotion from text; use emo_vector",
                    param="use_emo_text",
                )
            weights = list(self._read_emotion(text))
        return self._emotions.mix(request.voice.arrays, params, weights, request.stream_seed)


def load(settings: StageSettings) -> IndexTalker:
    placement = place(settings)
    device, dtype = placement.device, placement.dtype
    reads_emotion = settings.options.get("emo_text_model")  # unset: if the checkpoint has that model
    required = [*PIPELINE.files, *([f"{files.EMOTION_TEXT_MODEL}/*.safetensors"] if reads_emotion else [])]
    optional = [] if reads_emotion is False else [f"{files.EMOTION_TEXT_MODEL}/*"]
    main = files.find_main(settings.model, required, optional)
    config, weights = read_config(Config, main / files.CONFIG, "IndexTTS2"), files.open_gpt(main)

    head = load_head(config.gpt, weights, Weights.open(main / files.S2MEL), settings.sampling, device, dtype)
    voices = VoicePreparer(main, config, weights, device, settings.options)
    reader = None
    if optional and (main / files.EMOTION_TEXT_MODEL).is_dir():
        reader = EmotionReader(main / files.EMOTION_TEXT_MODEL, device, dtype)
    encode = TextEncoder(main / files.TOKENIZER)
    emotions = _load_emotion_table(main, config)

    sizes = {"n_layer": config.gpt.layers, "n_embd": config.gpt.model_dim, "n_head": config.gpt.heads}
    engine = start_engine(
        settings,
        head,
        native=lambda: gpt.load_gpt(config.gpt, weights, device, dtype),
        stock=StockBackbone("gpt2", sizes, (main / files.GPT,), gpt.PREFIX),
        max_positions=head.max_positions,
        resident=[voices, *([reader.model] if reader else [])],
    )
    max_codes = settings.sampling.get("max_tokens", _DEFAULT_MAX_CODES)
    return IndexTalker(engine, head, voices, encode, emotions, reader, max_codes)


def _load_emotion_table(main: Path, config: Config) -> EmotionTable:
    rows = sum(config.emo_num)
    styles = Weights.open(main / files.EMOTION_STYLES).take("", (rows, STYLE_WIDTH))
    vectors = Weights.open(main / files.EMOTION_VECTORS).take("", (rows, config.gpt.model_dim))
    return EmotionTable(styles.float().numpy(), vectors.float().numpy(), config.emo_num)
