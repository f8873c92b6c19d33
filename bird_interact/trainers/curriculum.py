"""Which task to draw next. A group teaches only if its rollouts earn different rewards, so those are sought."""

from collections import defaultdict, deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from random import Random
from statistics import fmean
from typing import Any, NamedTuple

MASTERED = 0.8  # a mean reward
_FEWEST = 10  # groups, and tasks if it has so many, by which a level is judged
_REMEMBERED = 20_000  # groups
_OF_A_LEVEL, _OF_A_KIND, _OF_A_TASK = 30, 12, 3  # the latest groups that count
_HALF_LIFE = 500  # in groups; the policy changes, so what it did long ago counts for less
_CANDIDATES = 64
_FLOOR = 0.02  # so that every open task is tried again some time
_RESTING = 32  # a task among the latest draws is not drawn again, so that a batch holds different ones


class Place(NamedTuple):
    level: int
    kind: str


@dataclass
class _Group:
    task: str
    number: int
    rewards: list[float] = field(default_factory=list)


class Curriculum:
    def __init__(self, places: Mapping[str, Place]) -> None:
        self._places = dict(places)
        self.restore({"level": 0, "groups": []})

    def state(self) -> dict[str, Any]:
        groups = [[name, group.task, list(group.rewards)] for name, group in self._groups.items()]
        return {"level": self.level, "groups": groups}

    def restore(self, state: Mapping[str, Any]) -> None:
        self.draws = 0
        self._groups: dict[str, _Group] = {}
        self._by_level: defaultdict[int, deque[_Group]] = defaultdict(lambda: deque(maxlen=_OF_A_LEVEL))
        self._by_kind: defaultdict[Place, deque[_Group]] = defaultdict(lambda: deque(maxlen=_OF_A_KIND))
        self._by_task: defaultdict[str, deque[_Group]] = defaultdict(lambda: deque(maxlen=_OF_A_TASK))
        self._open_up_to(state["level"])
        for name, task, rewards in state["groups"]:
            self.note_draw(name, task)
            for reward in rewards:
                self._add(name, reward)

    def _open_up_to(self, level: int) -> None:
        self.level: int = max(level, min((place.level for place in self._places.values()), default=0))
        self._open = [task for task, place in self._places.items() if place.level <= self.level]
        self._tasks_at_the_level = sum(self._places[task].level == self.level for task in self._open)

    def leave_out(self, task: str) -> None:
        if self._places.pop(task, None):
            self._open_up_to(self.level)

    def task_of(self, group: str) -> str | None:
        return self._groups[group].task if group in self._groups else None

    def note_draw(self, group: str, task: str) -> None:
        """The first draw for a group stands."""
        if group not in self._groups and task in self._places:
            self._groups[group] = _Group(task, self.draws)
            self.draws += 1
            if len(self._groups) > _REMEMBERED:
                del self._groups[next(iter(self._groups))]

    def note_reward(self, group: str, reward: float) -> None:
        self._add(group, reward)
        if self._has_learned_the_level():
            self._open_up_to(min(place.level for place in self._places.values() if place.level > self.level))

    def _add(self, name: str, reward: float) -> None:
        if not (group := self._groups.get(name)) or not (place := self._places.get(group.task)):
            return
        group.rewards.append(reward)
        if len(group.rewards) == 1:
            for latest in (self._by_level[place.level], self._by_kind[place], self._by_task[group.task]):
                latest.append(group)

    def _has_learned_the_level(self) -> bool:
        """Or all that it will: it earns something there, and no group has been mixed for a long while."""
        groups, by_task = self._by_level[self.level], defaultdict[str, list[float]](list)
        if len(self._open) == len(self._places):
            return False
        if not self._tasks_at_the_level:
            return True
        for group in groups:
            by_task[group.task] += group.rewards
        if len(groups) < _FEWEST or len(by_task) < min(_FEWEST, self._tasks_at_the_level):
            return False
        is_flat = len(groups) == _OF_A_LEVEL and all(len(set(group.rewards)) == 1 for group in groups)
        return fmean(map(fmean, by_task.values())) >= (MASTERED / 2 if is_flat else MASTERED)

    def _chance_of_signal(self, groups: Iterable[_Group], prior: float) -> float:
        """`prior` counts as one group."""
        mixed, seen = prior, 1.0
        for group in groups:
            if len(group.rewards) > 1:
                weight = 0.5 ** ((self.draws - group.number) / _HALF_LIFE)
                mixed, seen = mixed + weight * (len(set(group.rewards)) > 1), seen + weight
        return mixed / seen

    def pick(self, chance: Random) -> str | None:
        """None if every task has been left out. A task that was never played is judged by its kind and its level."""
        if not self._open:
            return None
        latest = zip(reversed(self._groups.values()), range(min(_RESTING, len(self._open) // 4)), strict=False)
        resting = {group.task for group, _ in latest}
        sampled = chance.sample(self._open, min(len(self._open), _CANDIDATES))
        candidates = [task for task in sampled if task not in resting]
        of_kinds = {
            place: self._chance_of_signal(
                self._by_kind[place], self._chance_of_signal(self._by_level[place.level], 0.5)
            )
            for place in {self._places[task] for task in candidates}
        }
        chances = [self._chance_of_signal(self._by_task.get(t, ()), of_kinds[self._places[t]]) for t in candidates]
        return chance.choices(candidates, [(each + _FLOOR) ** 2 for each in chances])[0]
