"""`report` and the viewer on a large run. Needs Chromium and the dev extra."""

import json
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.scale import seconds_of
from bird_interact import example_folder

EPISODES = 50_000
# Playwright's own waits poll up to half a second apart.
_UNTIL_SHOWN = """async ([selector, text]) => {
  while (!document.querySelector(selector)?.textContent.startsWith(text)) await new Promise(requestAnimationFrame);
}"""
_SCROLL = """async () => {
  const list = document.getElementById("scroller"), seen = new Set();
  let slowest = 0;
  for (let top = 0; top < list.scrollHeight; top += 1500) {
    const started = performance.now();
    list.scrollTop = top;
    await new Promise(requestAnimationFrame);
    for (const row of list.querySelectorAll("a")) seen.add(row.getAttribute("href"));
    slowest = Math.max(slowest, performance.now() - started);
  }
  return { episodes_scrolled_past: seen.size, slowest_frame_ms: Math.round(slowest) };
}"""


def _large_run(folder):
    """The example's episodes over and over. Each gets 2,000 characters of reasoning that no other has."""
    data, chance = example_folder(), random.Random(0)
    seconds_of("run", "--tasks", data / "tasks.jsonl", "--agent", f"script:{data}/script.jsonl", "--out", folder)
    records = list(map(json.loads, (folder / "rollouts.jsonl").read_text().splitlines()))
    words = re.findall("[a-z]+", (data / "tasks.jsonl").read_text())
    with (folder / "rollouts.jsonl").open("w") as file:
        for number in range(EPISODES):
            reasoning = " ".join(chance.choices(words, k=500))[:2000] + f" mark{number}x"
            record = records[number % len(records)] | {"repeat": number // len(records)}
            record["agent"]["messages"] = [{"role": "assistant", "content": "", "reasoning_content": reasoning}]
            file.write(json.dumps(record) + "\n")
    manifest = json.loads((folder / "run.json").read_text())
    (folder / "run.json").write_text(json.dumps(manifest | {"episodes": EPISODES}))


def _in_the_browser(page, url, started):
    def seconds_until(selector, text, since):
        page.evaluate(_UNTIL_SHOWN, [selector, text])
        return round(time.perf_counter() - since, 2)

    page.goto(url)
    result = {
        "first_episode_seconds": seconds_until("h2", "bikeshare", started),
        "whole_list_seconds": seconds_until("#count", f"{EPISODES} of {EPISODES} episodes · j", started),
    }
    for text, count in (("mark49999x", 1), ("select from where", EPISODES), ("no such thing0", 0)):
        since = time.perf_counter()
        page.fill("#search", text)
        result[f"search_seconds: {text}"] = seconds_until("#count", f"{count} of {EPISODES} ", since)
    page.fill("#search", "")
    seconds_until("#count", f"{EPISODES} of", 0)
    return result | page.evaluate(_SCROLL)


def measure():
    from playwright.sync_api import sync_playwright

    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        run, export = Path(folder, "r"), Path(folder, "r.html")
        _large_run(run)
        result = {"run_mb": (run / "rollouts.jsonl").stat().st_size >> 20, "report_seconds": seconds_of("report", run)}
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        started = time.perf_counter()
        command = [sys.executable, "-m", "bird_interact", "view", run]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as viewer:
            try:
                url = re.search(r"http://\S+", viewer.stderr.readline()).group()
                result["served"] = _in_the_browser(page, url, started)
                result["served"]["server_mb"] = psutil.Process(viewer.pid).memory_info().rss >> 20
            finally:
                viewer.terminate()
        result["export_written_seconds"] = seconds_of("view", run, "--export", export)
        result["export_mb"] = export.stat().st_size >> 20
        result["exported"] = _in_the_browser(page, export.as_uri(), time.perf_counter())
    return result
