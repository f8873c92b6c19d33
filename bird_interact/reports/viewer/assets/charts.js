// Bar charts of the listed episodes, with a bar for each run.
const MOST_BARS = 100;

// `series` holds a map from label to value for each run.
function drawBars(id, series, digits, order, scale) {
  const largest = (label) => Math.max(...series.map((values) => values.get(label) ?? 0));
  const labels = [...new Set(series.flatMap((values) => [...values.keys()]))];
  labels.sort(order ?? ((a, b) => largest(b) - largest(a) || collator.compare(a, b)));
  const shown = labels.slice(0, MOST_BARS), full = scale ?? Math.max(...shown.map(largest));
  function line(label, values, run) {
    const value = values.get(label), bar = el("div", `bar run${run % 6}`);
    bar.style.width = `${(100 * (value ?? 0)) / (full || 1)}%`;
    const name = Object.assign(el("span", "name", run ? "" : label), { title: label });
    return [name, el("span", "quiet", isComparing() ? letterOf(run) : ""), bar, el("span", "number", value?.toFixed(digits) ?? "–")];
  }
  redraw(byId(id), series.map((values) => [...values]), () => [
    ...shown.flatMap((label) => series.flatMap((values, run) => line(label, values, run))),
    ...(labels.length > MOST_BARS ? [el("span", "quiet", `and ${labels.length - MOST_BARS} more`)] : []),
    ...(labels.length ? [] : [el("span", "quiet", "None")]),
  ]);
}

function rewardBy(rows, field) {
  const groups = Map.groupBy(rows.filter((row) => row[field] && row.reward !== null), (row) => row[field]);
  return new Map([...groups].map(([name, within]) => [name, meanReward(within)]));
}

function tally(rows) {
  const [rewards, coins, lost] = Array.from({ length: 3 }, () => new Map());
  const add = (map, key, amount) => map.set(key, (map.get(key) ?? 0) + amount);
  const scored = rows.filter((row) => row.reward !== null);
  for (const row of rows) add(rewards, row.reward?.toFixed(1) ?? row.outcome, 1);
  for (const row of scored) {
    for (const tool in row.coins) add(coins, tool, row.coins[tool] / scored.length);
    if (row.reward < 1) add(lost, row.ending, (1 - row.reward) / scored.length);
  }
  return { rewards, coins, lost };
}

function drawCharts(listed) {
  const byRun = runs.map(() => []);
  for (const entry of listed) for (const row of entry.rows) byRun[row.run].push(row);
  const tallies = byRun.map(tally), each = (name) => tallies.map((figures) => figures[name]);
  for (const field of ["database", "level", "kind"]) drawBars(`by-${field}`, byRun.map((rows) => rewardBy(rows, field)), 3, collator.compare, 1);
  drawCurves(byRun);
  drawBars("by-reason", each("lost"), 3);
  drawBars("rewards", each("rewards"), 0, collator.compare);
  drawBars("coins", each("coins"), 2);
}
