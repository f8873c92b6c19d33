"""`bird-interact run`"""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from bird_interact.cli import options


def run(
    out: Annotated[Path, Option(metavar="DIR", help="A new folder for the run.")],
    tasks: options.Tasks = None,
    gold: options.Gold = None,
    databases: options.Databases = None,
    mode: options.Mode = None,
    agent: options.Agent = None,
    transport: Annotated[
        options.TransportName | None, Option(help="How tool calls travel. [default: in_process]")
    ] = None,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    api: options.Api = None,
    user_model: options.UserModel = None,
    user_base_url: options.UserBaseUrl = None,
    engine: options.Engine = None,
    provider: options.Provider = None,
    image: options.Image = None,
    dsn: options.Dsn = None,
    grader: options.Grader = None,
    only: options.Only = None,
    repeats: Annotated[int | None, Option(min=1, help="Episodes per task. [default: 1]")] = None,
    concurrency: Annotated[int | None, Option(min=1, help="Episodes at once. [default: 8]")] = None,
    executor: Annotated[
        options.ExecutorName | None, Option(help="ray: on RAY_ADDRESS, else on a local cluster. [default: local]")
    ] = None,
    config: options.Config = None,
    as_json: options.Json = False,
) -> None:
    """Play episodes and write a run folder."""
    from bird_interact.cli.terminal import ProgressBar, run_until_signal
    from bird_interact.runs import runner
    from bird_interact.runs.plan import RunSettings

    settings = options.settings_from(
        RunSettings, config, tasks=tasks, gold=gold, databases=databases, mode=mode, agent=agent, engine=engine,
        provider=provider, dsn=dsn, grader=grader, only=only or None, repeats=repeats, concurrency=concurrency,
        transport=transport, executor=executor, docker={"image": image},
        **options.model_flags(model, base_url, api, user_model, user_base_url),
    )  # fmt: skip
    with ProgressBar() as progress:
        metrics = run_until_signal(runner.run(settings, out, progress), f"Interrupted. Finished episodes are in {out}.")
    close_with_summary(metrics, out, as_json)


def close_with_summary(metrics: dict[str, Any], out: Path | None, as_json: bool) -> None:
    from bird_interact.cli.terminal import print_json, print_table

    if as_json:
        print_json(metrics)
    else:
        print_table(["", ""], _summary(metrics) + ([("Run folder", str(out))] if out else []))
    if metrics["masked"] or metrics["failed"]:
        raise typer.Exit(1)


def _summary(metrics: dict[str, Any]) -> list[tuple[str, str]]:
    rows = [("Episodes", "{scored} scored, {masked} masked, {failed} failed".format(**metrics))]
    if metrics["scored"]:
        rows.append(("Mean reward", f"{metrics['mean_reward']:.3f}"))
        rows.append(("Passed", "phase 1 {phase_1_success:.1%}, phase 2 {phase_2_success:.1%}".format(**metrics)))
    offline = " (no model: not comparable with published scores)" * (metrics["user"] == "offline")
    rows.append(("User", metrics["user"] + offline))
    for who in ("agent", "user"):
        if (usage := metrics[f"{who}_usage"])["calls"]:
            rows.append((f"{who.capitalize()} tokens", "{input_tokens:,} in, {output_tokens:,} out".format(**usage)))
    if broken := metrics["tasks_with_solution_errors"]:
        rows.append(("Broken tasks", ", ".join(broken[:10]) + f" and {len(broken) - 10} more" * (len(broken) > 10)))
    return rows + [("No reward", f"{kind}: {message}") for kind, message in metrics["failures"].items()]
