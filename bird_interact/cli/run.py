"""`bird-interact run`"""

import gc
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from bird_interact.cli import options

if TYPE_CHECKING:
    from bird_interact.runs.plan import RunSettings


def run(
    context: typer.Context,
    out: Annotated[Path, Option(metavar="DIR", help="A new folder for the run.")],
    tasks: options.Tasks = None,
    gold: options.Gold = None,
    databases: options.Databases = None,
    dumps: options.Dumps = None,
    mode: options.Mode = None,
    agent: options.Agent = None,
    transport: options.Transport = None,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    api: options.Api = None,
    temperature: options.Temperature = None,
    max_tokens: options.MaxTokens = None,
    seed: options.Seed = None,
    user: options.User = None,
    user_model: options.UserModel = None,
    user_base_url: options.UserBaseUrl = None,
    user_prompts: options.UserPrompts = None,
    engine: options.Engine = None,
    provider: options.Provider = None,
    image: options.Image = None,
    dsn: options.Dsn = None,
    grader: options.Grader = None,
    patience: options.Patience = None,
    only: options.Only = None,
    split: options.Split = None,
    limit: Annotated[int | None, Option(min=1, metavar="N", help="Only the first N of the tasks.")] = None,
    task_list: options.TaskList = None,
    clarified: Annotated[
        bool | None, Option("--clarified", help="Give the clear request and hidden knowledge up front.")
    ] = None,
    mask_broken_tasks: Annotated[
        bool | None, Option("--mask-broken-tasks", help="Mask, and do not play, broken tasks.")
    ] = None,
    max_tokens_spent: options.TokenCap = None,
    repeats: Annotated[int | None, Option(min=1, help="Episodes per task. [default: 1]")] = None,
    concurrency: options.Concurrency = None,
    workers: options.Workers = None,
    executor: options.Executor = None,
    prompts: options.Prompts = None,
    config: options.Config = None,
    as_json: options.Json = False,
) -> None:
    """Play episodes and write a run folder."""
    from bird_interact.runs.plan import RunSettings

    settings = options.settings_from(RunSettings, context, only=only or None, **options.model_flags(context))
    _play(settings, out, as_json, resuming=False)


def resume(
    context: typer.Context,
    run: options.Run,
    concurrency: options.Concurrency = None,
    workers: options.Workers = None,
    max_tokens_spent: options.TokenCap = None,
    tasks: options.Tasks = None,
    gold: options.Gold = None,
    databases: options.Databases = None,
    dumps: options.Dumps = None,
    split: options.Split = None,
    task_list: options.TaskList = None,
    prompts: options.Prompts = None,
    agent: options.Agent = None,
    grader: options.Grader = None,
    user: options.User = None,
    base_url: options.BaseUrl = None,
    user_base_url: options.UserBaseUrl = None,
    user_prompts: options.UserPrompts = None,
    executor: options.Executor = None,
    provider: options.Provider = None,
    image: options.Image = None,
    dsn: options.Dsn = None,
    config: options.Config = None,
    as_json: options.Json = False,
) -> None:
    """Play the episodes of a run that are missing, failed or masked."""
    from bird_interact.runs.store import read_manifest

    recorded = read_manifest(run).settings
    agent_model, user_model = recorded.get("agent_model"), recorded.get("user_model")
    # As in `run`, --base-url is the user model's too, unless that had an address of its own.
    if user_model and (not agent_model or user_model.get("base_url") == agent_model.get("base_url")):
        user_base_url = user_base_url or base_url
        base_url = base_url if agent_model else None
    models = {"agent_model": {"base_url": base_url}, "user_model": {"base_url": user_base_url}}
    settings = options.settings_of_run(run, context, **models)
    _play(settings, run, as_json, resuming=True)


def _play(settings: "RunSettings", out: Path, as_json: bool, resuming: bool) -> None:
    from bird_interact.cli.terminal import ProgressBar, note, run_until_signal
    from bird_interact.reports.metrics import report
    from bird_interact.runs import runner
    from bird_interact.runs.store import MANIFEST

    gc.freeze()  # what is imported stays, and rows by the thousand would have it all searched again and again
    gc.set_threshold(20_000)
    advice = f"Finished episodes are kept. To play the rest: bird-interact resume {shlex.quote(str(out))}"
    with ProgressBar() as progress:
        work = runner.run(settings, out, progress, report, resuming)
        metrics = run_until_signal(work, lambda: advice if (out / MANIFEST).exists() else "")
    for warning in metrics["warnings"]:
        note(f"warning: {warning}")
    if "stopped_early" in metrics:
        note(f"Stopped early: {metrics['stopped_early']}")
    if _is_incomplete(metrics):
        note(advice)
    close_with_summary(metrics, out, as_json)


def _is_incomplete(metrics: dict[str, Any]) -> bool:
    from bird_interact.core.record import is_final

    return "stopped_early" in metrics or not all(map(is_final, metrics["failures"]))


def close_with_summary(metrics: dict[str, Any], out: Path | None, as_json: bool) -> None:
    from bird_interact.cli.terminal import print_json, print_table

    if as_json:
        print_json(metrics)
    else:
        print_table(["", ""], _summary(metrics) + ([("Run folder", str(out))] if out else []))
    if _is_incomplete(metrics):
        raise typer.Exit(1)


def _summary(metrics: dict[str, Any]) -> list[tuple[str, str]]:
    rows = [("Episodes", "{scored} scored, {masked} masked, {failed} failed".format(**metrics))]
    if metrics["scored"]:
        interval = " (95%: {:.3f} to {:.3f})".format(*metrics["reward_interval"]) if metrics["reward_interval"] else ""
        rows.append(("Mean reward", f"{metrics['mean_reward']:.3f}{interval}"))
        shares = {phase: metrics[f"phase_{phase}_success"] for phase in (1, 2)}
        passed = [f"phase {phase} {share:.1%}" for phase, share in shares.items() if share is not None]
        rows.append(("Passed", ", ".join(passed)))
    rows.append(("Grader", metrics["grader"]))
    offline = " (no model: not comparable with published scores)" if metrics["user"] == "offline" else ""
    rows.append(("User", metrics["user"] + offline))
    for who in ("agent", "user"):
        if (usage := metrics[f"{who}_usage"])["calls"]:
            rows.append((f"{who.capitalize()} tokens", "{input_tokens:,} in, {output_tokens:,} out".format(**usage)))
    if broken := metrics["tasks_with_solution_errors"]:
        more = f" and {len(broken) - 10} more" if len(broken) > 10 else ""
        rows.append(("Broken tasks", ", ".join(broken[:10]) + more))
    return rows + [("No reward", f"{kind}: {message}") for kind, message in metrics["failures"].items()]
