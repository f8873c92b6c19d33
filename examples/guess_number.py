"""An environment that has nothing to do with SQL. A task is {"secret": 7, "agent_url": "http://..."}.

Run it with `python examples/guess_number.py`.
"""

import aiohttp
from pydantic import BaseModel

from bird_interact.serving import BaseEnvironmentServerWithTools, TypedToolset, episode_tool


class Guess(BaseModel):
    number: int


class Game(TypedToolset):
    def __init__(self, secret):
        self.secret, self.guesses = secret, []

    @episode_tool
    async def guess(self, arguments: Guess):
        """Guess the secret number, which is between 1 and 100."""
        self.guesses.append(arguments.number)
        if arguments.number == self.secret:
            return "right"
        return "higher" if arguments.number < self.secret else "lower"


class GuessServer(BaseEnvironmentServerWithTools):
    async def run_episode(self, request, cleanup):
        game = Game(request.task.task_input["secret"])
        tools = self.serve_tools(request, game, cleanup)
        client = aiohttp.ClientSession(raise_for_status=True)
        cleanup.push(client.close)
        await client.post(request.task.task_input["agent_url"], json={"grants": tools.grants})
        return {"reward": 1 / len(game.guesses) if game.secret in game.guesses else 0.0, "guesses": game.guesses}


if __name__ == "__main__":
    GuessServer().run_forever()
