"""Prometheus metrics of a server, and the summary of results that `/aggregate_metrics` gives."""

import math
from collections import defaultdict
from statistics import fmean
from types import SimpleNamespace
from typing import Any

from aiohttp import web
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from prometheus_client.core import Metric
from prometheus_client.parser import text_string_to_metric_families

_PREFIX = "bird_interact"


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        common: dict[str, Any] = {"namespace": _PREFIX, "registry": registry}
        self.episodes = Counter("episodes", "Finished episodes.", ["outcome"], **common)
        self.rewards = Counter("reward", "The sum of the rewards of scored episodes, where positive.", **common)
        self.running = Gauge("episodes_running", "Episodes under way.", **common)
        self.queued = Gauge("episodes_queued", "Requests waiting for a place.", **common)
        self.restarts = Counter("worker_restarts", "Workers that died and were replaced.", **common)
        self.tool_seconds = Histogram("tool_seconds", "Time spent in tool calls.", ["tool"], **common)

    def text(self) -> str:
        return generate_latest(self._registry).decode()


def merged(texts: dict[str, str]) -> str:
    """Several processes' metrics as one page, told apart by a `worker` label."""
    families: dict[str, Metric] = {}
    for worker, text in texts.items():
        for family in text_string_to_metric_families(text):
            whole = families.setdefault(family.name, Metric(family.name, family.documentation, family.type))
            for sample in family.samples:
                whole.add_sample(sample.name, sample.labels | {"worker": worker}, sample.value)
    return generate_latest(SimpleNamespace(collect=families.values)).decode()


def metrics_reply(text: str) -> web.Response:
    return web.Response(body=text.encode(), headers={"Content-Type": "text/plain; version=0.0.4; charset=utf-8"})


def is_scored(result: dict[str, Any]) -> bool:
    reward = result.get("reward")
    return not result.get("mask_sample") and isinstance(reward, int | float) and math.isfinite(reward)


def _summary(results: list[dict[str, Any]]) -> dict[str, Any]:
    rewards = [result["reward"] for result in results if is_scored(result)]
    counts = {"count/scored": len(rewards), "count/masked": len(results) - len(rewards)}
    if not rewards:  # a mean of nothing would be an invented zero
        return counts
    return {"mean/reward": round(fmean(rewards), 9), "min/reward": min(rewards), "max/reward": max(rewards), **counts}


def aggregate(results: list[dict[str, Any]], more: dict[str, Any]) -> dict[str, Any]:
    by_task = defaultdict(list)
    for result in results:
        if isinstance(index := result.get("_ng_task_index"), int):
            by_task[index].append(result)
    overall = _summary(results) | more
    return {
        "agent_metrics": overall,
        "key_metrics": {name: value for name, value in overall.items() if name.startswith(("mean/", "count/"))},
        "group_level_metrics": [{"_ng_task_index": index, **_summary(by_task[index])} for index in sorted(by_task)],
    }
