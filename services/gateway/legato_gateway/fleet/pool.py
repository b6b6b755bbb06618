"""A stage's replicas: finding them by name, and choosing among them."""

import asyncio
import logging
import socket
from collections.abc import Callable, Sequence

from legato.errors import ConfigurationError
from legato.transport.rpc import join_address
from legato_gateway import metrics
from legato_gateway.fleet.replica import Replica

logger = logging.getLogger(__name__)

_RESOLVE_EVERY_S = 1.0
_LOAD_STEP = 0.1  # loads closer than this are equal, since a heartbeat is a little stale


class Pool:
    def __init__(
        self, stage: str, names: Sequence[str], token: str | None, on_change: Callable[[], None]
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
        self._token, self._on_change = token, on_change

    def candidates(self) -> list[Replica]:
        """The ready replicas, those with most room first."""
        return sorted(
            (replica for replica in self.replicas if replica.ready),
            key=lambda replica: (
                not replica.responsive,
                replica.status.load // _LOAD_STEP,
                len(replica.calls),
            ),
        )

    @property
    def unready_reason(self) -> str | None:
        if any(replica.ready for replica in self.replicas):
            return None
        if not self.replicas:
            return f"no {self.stage} was found at {', '.join(self._addresses)}"
        replica = min(self.replicas, key=lambda replica: replica.error is not None)
        if replica.error:
            return f"{replica} is not ready: {replica.error}"
        return f"the {self.stage} is {'still loading' if replica.needs_set_up else 'stopping'}"

    def tick(self) -> None:
        for replica in self.replicas:
            replica.tick(
                has_stand_in=any(other.responsive for other in self.replicas if other is not replica)
            )
        metrics.REPLICAS.labels(self.stage).set(sum(replica.ready for replica in self.replicas))

    async def discover(self) -> None:
        """Resolves the names again and again: gRPC would only do so when a connection closes."""
        while True:
            for name in self._addresses:
                self._addresses[name] = await _resolve(name)
            listed = dict.fromkeys(address for found in self._addresses.values() for address in found)
            known = {replica.address for replica in self.replicas}
            self.replicas += [
                Replica(self.stage, a, self._token, self._on_change) for a in listed if a not in known
            ]
            # One that still answers is kept, so a failing name server takes no replica away.
            for replica in [r for r in self.replicas if r.address not in listed and r.error]:
                logger.info("forgetting %s", replica)
                self.replicas.remove(replica)
                await replica.close()
            await asyncio.sleep(_RESOLVE_EVERY_S)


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
