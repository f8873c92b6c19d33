"""From an episode's last state to its record."""

from typing import Any

from bird_interact.core.record import Failed, Masked, Record, Scored, SolutionError
from bird_interact.core.replies import UserAction
from bird_interact.episodes.state import EpisodeState


def record_of(state: EpisodeState, known_faults: list[SolutionError], **context: Any) -> Record:
    """`context` holds the fields that the state does not: who played, where, and for how long."""
    task, ending = state.task, state.ending
    assert ending, "the episode has ended"
    critical = list(dict.fromkeys(item.term for item in task.critical_ambiguities))
    user_actions = "".join(f"\n{exchange.action}\n" for exchange in state.exchanges)  # one a line
    faults = {(error.phase, error.kind): error for error in [*state.task_faults, *known_faults]}
    evidence = context | {
        "task_id": task.instance_id,
        "mode": state.mode.name,
        "stop_reason": ending.stop_reason,
        "database": task.selected_database,
        "category": task.category,
        "difficulty": task.difficulty_tier,
        "turns": state.turns,
        "tool_calls": state.tool_calls,
        "phases": state.phase_records(),
        "exchanges": state.exchanges,
        "questions_asked": state.questions_asked,
        "coins_spent": state.coins_spent,
        "budget": state.budget if state.mode.has_tools else None,
        "solution_errors": [faults[place] for place in sorted(faults)],
        "critical_ambiguities": critical,
        "ambiguities_asked": [term for term in critical if f"\n{UserAction('labeled', term)}\n" in user_actions],
    }
    if ending.failure is None:
        return Scored(reward=state.reward, **evidence)
    return (Masked if ending.outcome == "masked" else Failed)(failure=ending.failure, **evidence)
