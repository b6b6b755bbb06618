"""Follows a client's text through the reader, as the gateway would, up to a talker's own inputs."""

import torch

from legato.contract.talker import TalkRequest
from legato.text import Reader


def requests(capabilities, text, *, split="auto", verbatim=False, language="", **fields):
    """One for each segment. `fields` are a `TalkRequest`'s."""
    options = {"instructions": fields.get("instructions", ""), **fields.get("params", {})}
    reader = Reader(capabilities, split=split, verbatim=verbatim, language=language, options=options)
    reader.push(text)
    reader.flush()
    return [
        TalkRequest(segment.text, 0, verbatim=verbatim, language=language, **fields)
        for segment in iter(reader.pop, None)
        if segment.text
    ]


def segments(capabilities, text, **fields):
    return [request.text for request in requests(capabilities, text, **fields)]


def token_ids(inputs, table):
    """The row of an embedding `table` at each position of a prompt; None where something else stands."""
    distance, ids = torch.cdist(inputs[:, : table.shape[1]].double(), table.double()).min(dim=1)
    return [
        number if gap < 1e-5 else None for gap, number in zip(distance.tolist(), ids.tolist(), strict=True)
    ]
