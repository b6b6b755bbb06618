"""A stage's replicas: finding them by name, and watching over them."""

import asyncio
import logging
import socket
from collections.abc import Sequence
from typing import cast

from legato.errors import ConfigurationError
from legato.streaming.ledger import Ledger
from legato.transport.rpc import join_address
from legato_gateway.fleet.models import MAIN
from legato_gateway.fleet.notifier import Notifier
from legato_gateway.fleet.replica import Replica

logger = logging.getLogger(__name__)

_RESOLVE_EVERY_S = 1.0


class Pool:
    """The replicas of one stage of one model."""

    def __init__(
        self, stage: str, names: Sequence[str], token: str | None, ledger: Ledger, changes: Notifier
    ) -> None:
        for name in names:
            host, _, port = name.rpartition(":")
            if not name.startswith("unix:") and not (host and port.isdecimal() and 0 < int(port) < 65536):
                raise ConfigurationError(
                    f"--{stage} takes a comma list of host:port, and '{name}' is not one"
                )
        self.stage = stage
        self.replicas: list[Replica] = []
        self._addresses: dict[str, list[str]] = {name: [] for name in names}
        self._token, self._ledger, self._changes = token, ledger, changes

    def candidates(self, model_id: str = MAIN) -> list[Replica]:
        """The ready replicas, those with most room first."""
        return cast(list[Replica], self._ledger.replicas(self.stage, model_id))

    @property
    def answers(self) -> bool:
        """Whether some replica can be reached and has refused nothing, even if it is still loading."""
        return any(not (replica.error or replica.set_up_error) for replica in self.replicas)

    @property
    def unready_reason(self) -> str | None:
        if any(replica.ready for replica in self.replicas):
            return None
        if not self.replicas:
            return f"no {self.stage} was found at {', '.join(self._addresses)}"
        replica = min(self.replicas, key=lambda replica: replica.error is not None)
        if error := replica.error or replica.set_up_error:
            return f"{replica} is not ready: {error}"
        return f"the {self.stage} is {replica.state.value}"

    def tick(self, other_stage: "Pool") -> None:
        for replica in self.replicas:
            replica.tick(has_stand_in=any(other.can_replace(replica) for other in self.replicas))
            neighbours = other_stage._beside(replica)
            replica.neighbour = max(neighbours, key=lambda other: other.status.batched_cost, default=None)

    async def discover(self) -> None:
        """Resolves the names again and again: gRPC would only do so when a connection closes."""
        while True:
            for name in self._addresses:
                self._addresses[name] = await _resolve(name)
            listed = dict.fromkeys(address for found in self._addresses.values() for address in found)
            known = {replica.address for replica in self.replicas}
            self.replicas += [
                Replica(self.stage, a, self._token, self._ledger, self._changes.notify)
                for a in listed
                if a not in known
            ]
            # One that still answers is kept, so a failing name server takes no replica away.
            for replica in [r for r in self.replicas if r.address not in listed and r.error]:
                logger.info("forgetting %s", replica)
                self.replicas.remove(replica)
                await replica.close()
            await asyncio.sleep(_RESOLVE_EVERY_S)

    def _beside(self, replica: Replica) -> list[Replica]:
        return [r for r in self.replicas if r.ready and r.status.device_id == replica.status.device_id]


async def _resolve(name: str) -> list[str]:
    if name.startswith("unix:"):
        return [name]
    host, _, port = name.rpartition(":")
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        return []
    # A replica with both an IPv4 and an IPv6 address must not count twice.
    chosen = [entry for entry in found if entry[0] == socket.AF_INET] or found
    return sorted({join_address(str(entry[4][0]), int(port)) for entry in chosen})
