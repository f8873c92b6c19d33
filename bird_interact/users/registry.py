"""The simulated user that the settings name."""

from contextlib import AsyncExitStack

from bird_interact.core.errors import InputError
from bird_interact.core.ports import User
from bird_interact.core.settings import Settings
from bird_interact.processes.compute import Compute
from bird_interact.prompts import Prompts


def make_user(settings: Settings, prompts: Prompts, compute: Compute, cleanup: AsyncExitStack) -> User:
    if settings.user and settings.user_model:
        raise InputError("--user and --user-model each name a simulated user; drop one")
    if settings.user_prompts and not settings.user_model:
        raise InputError("--user-prompts needs a model to play the user; give --user-model")
    if settings.user:
        from bird_interact.users.own import OwnUser

        return OwnUser(settings.user, settings)
    if settings.user_model is None:
        from bird_interact.users.offline import OfflineUser

        return OfflineUser(prompts)
    from bird_interact.datasets.user_prompts import read_user_prompts
    from bird_interact.llm.client import OpenAIModel
    from bird_interact.users.benchmark import BenchmarkUser
    from bird_interact.users.model import ModelUser

    templates = settings.user_prompts and read_user_prompts(settings.user_prompts)
    model, name = OpenAIModel(settings.user_model), settings.user_model.name
    cleanup.push_async_callback(model.close)
    if templates:
        return BenchmarkUser(model, name, templates, prompts, compute)
    return ModelUser(model, name, prompts, compute, settings.guard_user_replies)
