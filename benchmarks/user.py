"""How long the offline user takes to reply."""

import time
from statistics import median, quantiles

from bird_interact.core.ports import Question
from bird_interact.databases.finding import find_source
from bird_interact.datasets.documentation import read_documentation
from bird_interact.datasets.files import read_objects
from bird_interact.datasets.tasks import list_tasks
from bird_interact.prompts import Prompts
from bird_interact.users.offline import OfflineUser


async def measure(tasks, questions):
    """Each question is put once, so most are the first on their task, when nothing of it is remembered."""
    by_id, user, seconds = {task.instance_id: task for task in list_tasks(tasks)}, OfflineUser(Prompts()), []
    for _, row in read_objects(questions):
        task = by_id[row["task_id"]]
        docs = read_documentation(tasks.parent, task.selected_database)
        dialect = find_source(tasks.parent, task.selected_database, None).dialect
        phase, hidden = row.get("phase", 1) - 1, docs.hidden_knowledge(task)
        question = Question(row["question"], task, phase, dialect, hidden, schema=docs.schema)
        started = time.perf_counter()
        await user.answer(question)
        seconds.append(time.perf_counter() - started)
    figures = {"median_ms": median(seconds), "p90_ms": quantiles(seconds, n=10)[-1], "slowest_ms": max(seconds)}
    return {"questions": len(seconds)} | {name: round(1000 * value, 2) for name, value in figures.items()}
