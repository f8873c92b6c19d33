"""Running totals over episodes. Masked and failed ones are counted, and are in no mean."""

from collections import Counter
from typing import Any

from bird_interact.core.record import FORMAT_VERSION, Record, Usage


class Tally:
    def __init__(self) -> None:
        self.outcomes: Counter[str] = Counter()
        self._tenths = 0
        self._passed: Counter[int] = Counter()
        self._stop_reasons: Counter[str] = Counter()
        self._failures: dict[str, str] = {}
        self._broken_tasks: set[str] = set()
        self._agent, self._user = Usage(), Usage()

    def add(self, record: Record) -> None:
        self.outcomes[record.outcome] += 1
        self._stop_reasons[record.stop_reason] += 1
        self._agent += record.agent.usage
        self._user = sum((exchange.usage for exchange in record.exchanges), self._user)
        if record.solution_errors:
            self._broken_tasks.add(record.task_id)
        if record.outcome == "scored":
            self._tenths += round(record.reward * 10)
            self._passed.update(number for number, phase in enumerate(record.phases, 1) if phase.passed)
        else:
            self._failures.setdefault(record.failure.kind, record.failure.message)

    @property
    def mean_reward(self) -> float | None:
        return self._share(self._tenths / 10)

    def _share(self, total: float) -> float | None:
        return round(total / self.outcomes["scored"], 6) if self.outcomes["scored"] else None

    def summary(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "episodes": self.outcomes.total(),
            **{outcome: self.outcomes[outcome] for outcome in ("scored", "masked", "failed")},
            "mean_reward": self.mean_reward,
            "phase_1_success": self._share(self._passed[1]),
            "phase_2_success": self._share(self._passed[2]),
            "stop_reasons": dict(self._stop_reasons.most_common()),
            "failures": self._failures,
            "tasks_with_solution_errors": sorted(self._broken_tasks),
            "agent_usage": self._agent.model_dump(),
            "user_usage": self._user.model_dump(),
        }
