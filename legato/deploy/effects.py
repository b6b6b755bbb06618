"""The record of what each key of a deploy file did."""

import enum
from dataclasses import dataclass

from legato.deploy.tree import Node


class Status(enum.Enum):
    """Strongest first: a key that two stages share is reported by the one that made most of it."""

    APPLIED = "applied"
    ENGINE = "passed_to_engine"
    NO_EFFECT = "no_effect"


@dataclass(frozen=True)
class Effect:
    """What one key of a deploy file did, as `legato check` prints it."""

    node: Node
    status: Status
    detail: str


class Audit:
    """Collects the `Effect` of each key while a file is resolved."""

    def __init__(self) -> None:
        self._effects: dict[Node, Effect] = {}

    def applied(self, node: Node, detail: str) -> None:
        self.record(node, Status.APPLIED, detail)

    def no_effect(self, node: Node, reason: str) -> None:
        self.record(node, Status.NO_EFFECT, reason)

    def replaced(self, old: Node, new: Node) -> None:
        self.no_effect(
            old, f"replaced by {new.key} at {new.place}" if new.key else f"replaced by {new.place}"
        )

    def record(self, node: Node, status: Status, detail: str) -> None:
        order = list(Status)
        for leaf in node.leaves():
            known = self._effects.get(leaf)
            if leaf.value is not None and (known is None or order.index(status) < order.index(known.status)):
                self._effects[leaf] = Effect(leaf, status, detail)

    def effects(self) -> tuple[Effect, ...]:
        """In the order of the files' lines, with flags last."""

        def position(effect: Effect) -> tuple[bool, str, int]:
            return effect.node.line is None, effect.node.source, effect.node.line or 0

        return tuple(sorted(self._effects.values(), key=position))
