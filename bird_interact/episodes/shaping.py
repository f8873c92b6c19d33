"""The reward as a trainer has shaped it. The benchmark's own stays as it is."""

from bird_interact.core.settings import RewardSettings
from bird_interact.episodes.state import EpisodeState

_UNSHAPED = RewardSettings()
_DIGITS = 9  # past these lies only the noise of adding


def reward_parts(state: EpisodeState, settings: RewardSettings) -> dict[str, float]:
    """So far. A cost is negative."""
    count = len(state.task.phases)
    pays = [settings.phase_1, settings.phase_2] if count == 2 else [settings.phase_1 + settings.phase_2]
    parts = {}
    for index, pay in enumerate(pays):
        # Where the mode pays less for a second attempt, so does this, in proportion.
        attempt = len(state.submissions_for(index)) if index < state.phase else 0
        share = state.mode.tenths(count, index, attempt) / state.mode.tenths(count, index, 1) if attempt else 0
        parts[f"phase_{index + 1}"] = pay * share
    parts["coins"] = -settings.coin_cost * state.coins_spent
    wrong = sum(not submission.passed for _, submission in state.submissions)
    parts["wrong_submissions"] = -settings.wrong_submission_cost * wrong
    parts["malformed_calls"] = -settings.malformed_call_cost * state.malformed_calls
    return {name: round(value, _DIGITS) + 0.0 for name, value in parts.items()}


def shaped_reward(state: EpisodeState, settings: RewardSettings) -> float:
    return round(sum(reward_parts(state, settings).values()), _DIGITS)


def earned(before: EpisodeState, after: EpisodeState, settings: RewardSettings) -> float | None:
    """By one step. None once the episode can have no reward."""
    if after.ending and after.ending.failure:
        return None
    if settings == _UNSHAPED:
        return (after.tenths - before.tenths) / 10
    return round(shaped_reward(after, settings) - shaped_reward(before, settings), _DIGITS) + 0.0


def for_the_record(state: EpisodeState, settings: RewardSettings) -> dict[str, object]:
    if settings == _UNSHAPED or (state.ending and state.ending.failure):
        return {}
    return {"shaped_reward": shaped_reward(state, settings), "reward_parts": reward_parts(state, settings)}
