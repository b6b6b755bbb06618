"""The link between the stages: its connector, and the chunk sizes that the connector sets."""

from collections.abc import Mapping
from typing import Any

from legato.contract.pipeline import Pipeline
from legato.contract.settings import ChunkPlan
from legato.deploy import schema
from legato.deploy.effects import Audit
from legato.deploy.tree import Node, suggest
from legato.deploy.validation import parse

_PUSHED = "chunks are pushed over gRPC, so nothing polls"
_INERT = {
    "codec_streaming": "async_chunk alone decides whether the stages stream",
    "codec_pre_lookahead_frames": "the decoder states its own lookahead",
    "codec_stream_scale_factor": "chunks grow with slack, or not at all under `chunking: fixed`",
    "codec_vocab_size": "the model knows its own vocabulary",
    "connector_get_sleep_s": _PUSHED,
    "connector_get_max_wait": _PUSHED,
    "connector_get_max_wait_first_chunk": _PUSHED,
    "shm_threshold_bytes": "the link is gRPC, and uses no shared memory",
}


def find_link(root: Node, talker: Node, code2wav: Node, audit: Audit) -> Node:
    """The `extra` map of the connector that joins the stages. A lone connector needs no mention in them."""
    connectors = root["connectors"].entries()
    for wrong_way in (talker["input_connectors"], code2wav["output_connectors"]):
        for end in wrong_way.entries().values():
            raise end.fault("leads to no stage; the only link runs from stage 0 to stage 1")
    label: str | None = None
    for ends, name in (
        (talker["output_connectors"], "to_stage_1"),
        (code2wav["input_connectors"], "from_stage_0"),
    ):
        for key, end in ends.entries().items():
            if key != name:
                raise end.fault(f"leads to no stage; write '{name}'")
            if end.text() not in connectors:
                fix = suggest(end.text(), connectors, "define it under `connectors`")
                raise end.fault(f"there is no connector '{end.value}'; {fix}")
            if label not in (None, end.text()):
                raise end.fault(f"stage 0 sends through '{label}'; name the same connector at both ends")
            label = end.text()
            audit.applied(end, "takes the chunk sizes from this connector")
    if label is None and len(connectors) == 1:
        (label,) = connectors
    for name, connector in connectors.items():
        if name != label:
            audit.no_effect(connector, "no stage uses this connector")
    if label is None:
        return root.holding(None)
    parse(schema.Connector, connectors[label])
    audit.applied(connectors[label]["name"], "names the link between the stages, which is gRPC here")
    return connectors[label]["extra"]


def plan_chunks(
    extra: Node,
    pipeline: Pipeline,
    options: Mapping[str, Any],
    streaming: bool,
    adaptive: bool,
    audit: Audit,
) -> ChunkPlan:
    sizes = parse(schema.ConnectorExtra, extra).model_dump()
    for name, reason in _INERT.items():
        audit.no_effect(extra[name], reason)

    def read(effect: str, *spellings: str) -> int | None:
        written = [name for name in spellings if sizes[name] is not None]
        if not written:
            return None
        if len(written) > 1:
            raise extra[written[1]].fault(f"means the same as {written[0]}; keep one of the two")
        if streaming:
            audit.applied(extra[written[0]], effect)
        else:
            audit.no_effect(extra[written[0]], "async_chunk is off, so each segment is one chunk")
        return int(sizes[written[0]])

    frames = read(
        "frames in a chunk, before it adapts to slack" if adaptive else "frames in a chunk",
        "codec_chunk_frames",
        "latent_chunk_size",
    )
    initial = read(
        "frames in a stream's first chunk", "initial_codec_chunk_frames", "initial_latent_chunk_size"
    )
    context = read(
        "frames of left context with each chunk", "codec_left_context_frames", "latent_left_context"
    )
    most = read("the most frames in a chunk", "codec_max_chunk_frames")

    if frames is None and pipeline.chunk_frames_from_options:
        frames = pipeline.chunk_frames_from_options(options)
    if initial == 0 or (initial is None and frames is not None and not adaptive):
        initial = frames or pipeline.chunk_frames
    if frames is None:
        frames = min(pipeline.chunk_frames, most or pipeline.chunk_frames)
    if most is not None and most < frames:
        raise extra["codec_max_chunk_frames"].fault(f"is below the chunk size; make it {frames} or more")
    if initial is None or sizes["initial_latent_chunk_size"] is not None:
        initial = min(initial or pipeline.initial_chunk_frames, frames)
    return ChunkPlan(
        initial_frames=initial,
        frames=frames,
        left_context_frames=pipeline.left_context_frames if context is None else context,
        max_frames=most,
        streaming=streaming,
        adaptive=adaptive,
    )
