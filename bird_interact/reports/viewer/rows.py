"""An episode as a line of the list."""

from bird_interact.core.record import Record, paid
from bird_interact.reports.metrics import Json
from bird_interact.runs.episode_summary import twin_refusals, why_it_lost


def words(name: str) -> str:
    return name.replace("_", " ")


def ending(record: Record) -> str:
    if failure := record.failure:
        return "broken task" if failure.is_final else "setup error" if failure.is_setup_error else "outage"
    loss = why_it_lost(record)
    return f"phase {loss.phase}: {words(loss.cause)}" if loss else "solved"


def row(record: Record, reward_before: float | None) -> Json:
    coins: dict[str, float] = {}
    for call in record.tool_calls:
        if call.coins:
            coins[call.name] = coins.get(call.name, 0) + call.coins
    outcome = record.outcome if record.reward is None else "solved" if record.reward == 1 else "lost"
    flip = {} if reward_before in (None, record.reward) else {"was": reward_before}
    return {
        "task": record.task_id,
        "repeat": record.repeat,
        "outcome": outcome,
        "reward": record.reward,
        "database": record.database,
        "category": record.category,
        "ending": ending(record),
        "coins": coins,
        **flip,
        **_in_training(record),
    }


def _in_training(record: Record) -> Json:
    if not (training := record.training):
        return {}
    return {
        "group": f"{record.task_id} {training.group}",
        "split": training.split,
        "level": str(training.level or ""),
        "kind": training.kind,
        "paid": paid(record),
        "questions": record.questions_asked,
        "twinRefusals": twin_refusals(record),
    }
