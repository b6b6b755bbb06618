"""What a replica measures of its own steps, and tells its gateways in each heartbeat."""

from collections.abc import Collection, Sequence

from legato.contract.model import MemoryUse
from legato.stage.metrics import StageMetrics
from legato.stage.turn import StageTurn
from legato.streaming.costs import CostLearner, Costs, Work
from legato.streaming.estimates import Throughput
from legato.streaming.forecast import Capacity, Demand, Forecast, Neighbour
from legato.streaming.scheduler import Pressure, affords_quick_steps, expected_wait, is_pressed
from legato.transport import wire
from legato.v1 import stages_pb2 as pb

_LOAD_HORIZON_S = 5.0
_PEAK_KEPT = 0.999  # from one step to the next


class Meter:
    """The learnt costs of each loaded model, and the replica's load and memory. `turns` is a live view."""

    def __init__(
        self,
        turns: Collection[StageTurn],
        costs: Costs,
        memory: MemoryUse,
        metrics: StageMetrics,
        *,
        on_gpu: bool,
    ) -> None:
        self._turns, self._metrics, self._on_gpu = turns, metrics, on_gpu
        self.learners = {"": CostLearner(costs)}
        """By model id. The configured model's is empty."""
        self._last_learner = self.learners[""]
        self.neighbour: Neighbour | None = None
        """The other stage, if it runs on the same device."""
        self.recent_step_s = costs.shortest_step()
        self._memory_is_limited = memory.limit_bytes > 0
        self._memory_share = self._slot_memory = self._load = 0.0
        self._heard = Throughput(memory_s=10.0)

    def observe_memory(self, memory: MemoryUse) -> None:
        self._memory_share = memory.used_bytes / memory.limit_bytes if memory.limit_bytes else 0.0
        if self._turns:
            self._slot_memory = max(_PEAK_KEPT * self._slot_memory, self._memory_share / len(self._turns))
        self._metrics.memory.set(memory.used_bytes)
        self._metrics.memory_limit.set(memory.limit_bytes)

    def observe_step(self, turns: Sequence[StageTurn], prefill_s: float, took_s: float, now: float) -> Work:
        """Learn from a step that served these turns, and began segments of `prefill_s` in all."""
        learner = self._last_learner = self.learners[turns[0].model_id]
        costs, audio_s = learner.costs, sum(turn.served_s for turn in turns)
        work = Work(len(turns), audio_s, prefill_s)
        if costs.autoregressive and (passes := round(max(c.served_s for c in turns) / costs.quantum_s)) > 1:
            work = work._replace(rows=round(audio_s / costs.quantum_s / passes), passes=passes)
        learner.observe(took_s, work, now)
        self._heard.add(self._weight(turns[0]) * sum(c.served_s for c in turns if not c.offline), now)
        self.recent_step_s = max(took_s, 0.9 * self.recent_step_s)
        self._metrics.step.observe(took_s)
        self._metrics.batch.observe(len(turns))
        self._metrics.audio.inc(audio_s)
        return work

    def pressure(self, now: float) -> Pressure:
        other, costs = self.neighbour if self._on_gpu else None, self._last_learner.costs
        pressed = is_pressed(self._turns, costs, now, self._memory_share, other is not None)
        quick = affords_quick_steps(self._load, self._on_gpu)
        return Pressure(pressed, other is not None, other is not None and other.pressed, quick)

    def demand(self, turn: StageTurn, now: float) -> Demand | None:
        """What a listener's turn will ask of this replica, weighted by its voice."""
        demand = turn.demand(now)
        return demand._replace(weight=self._weight(turn)) if demand and turn.model_id else demand

    def report(self, status: pb.Status, gateway_id: str | None, now: float) -> None:
        costs = self.learners[""].costs
        demands = {turn: demand for turn in self._turns if (demand := self.demand(turn, now))}
        status.streams = len(self._turns)
        status.batched_cost = costs.per_audio_second(len(self._turns))
        status.busy = min(1.0, sum(learner.busy(now) for learner in self.learners.values()))
        status.pressed = self.pressure(now).pressed
        status.wait_s = expected_wait(self.recent_step_s)
        status.costs.CopyFrom(wire.pack_costs(costs))
        for model_id in self.learners.keys() - {""}:
            status.voice_costs[model_id].CopyFrom(wire.pack_costs(self.learners[model_id].costs))
        status.cost_error = self._last_learner.error
        # Unlike utilisation, running ahead does not raise the load. Listeners whose audio is all made are no
        # longer here, but will ask again, so what was made lately counts as well as what is promised.
        capacity, heard = Capacity(costs, busy=status.busy, neighbour=self.neighbour), self._heard.at(now)
        promised_s = Forecast.of(demands.values(), now, costs.block_s).work_s(capacity, _LOAD_HORIZON_S)
        status.load = self._load = max(promised_s / _LOAD_HORIZON_S, heard * capacity.cost(heard))
        # Until a turn has shown how much of a limited memory it takes, it might take all.
        status.slot_memory = self._slot_memory or float(self._memory_is_limited)
        for turn in self._turns:
            if gateway_id not in (None, turn.gateway_id):
                status.others_offline += turn.offline
                if turn in demands:
                    status.others.append(wire.pack_demand(demands[turn], now))

    def _weight(self, turn: StageTurn) -> float:
        return self.learners[turn.model_id].costs.times(self.learners[""].costs) if turn.model_id else 1.0
