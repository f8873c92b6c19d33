"""A user's own simulated user: a function from a question to the words of the reply."""

from bird_interact import plugins
from bird_interact.core.errors import UserSimulatorError
from bird_interact.core.ports import Question
from bird_interact.core.record import Exchange
from bird_interact.core.settings import Settings
from bird_interact.core.text import valid_unicode


class OwnUser:
    def __init__(self, path: str, settings: Settings) -> None:
        self.name = f"own:{path.rpartition(':')[2]}"
        self._answer = plugins.method_or_function(plugins.load(path, settings), "answer", path)

    async def answer(self, question: Question) -> Exchange:
        try:
            reply = await plugins.call(self._answer, question)
        except Exception as error:
            raise UserSimulatorError(f"the user crashed: {plugins.describe_crash(error)}") from None
        if not isinstance(reply, str):
            raise UserSimulatorError(f"the user must return text, not {type(reply).__name__}", is_setup_error=True)
        return Exchange(
            phase=question.phase + 1, question=question.text, stage1="", action="", reply=valid_unicode(reply)
        )
