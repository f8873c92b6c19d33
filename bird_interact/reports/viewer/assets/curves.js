// The listed rollouts of a training run over time, with a line for each run and split.
const MOST_PERIODS = 40, GROUPS_IN_A_PERIOD = 4, SVG = "http://www.w3.org/2000/svg";
const sum = (values) => values.reduce((total, value) => total + value, 0);
const mean = (values) => (values.length ? sum(values) / values.length : null);
const ofRollouts = (value) => (groups) => mean(groups.flatMap(({ listed }) => listed).map(value));
const CURVES = {
  Reward: ofRollouts((row) => row.reward),
  "Shaped reward": ofRollouts((row) => row.paid),
  "Groups with no signal": (groups) => mean(groups.filter(({ rows }) => rows.length > 1).map(({ rows }) => Number(rows.every((row) => row.paid === rows[0].paid)))),
  Questions: ofRollouts((row) => row.questions),
  Coins: ofRollouts((row) => sum(Object.values(row.coins))),
  "Refusals on twins": ofRollouts((row) => row.twinRefusals),
};

// Periods of equally many groups. Whether a group has signal is judged by all its rollouts, listed or not.
function periodsOf(listed, run) {
  const byGroup = (rows) => Map.groupBy(rows.filter((row) => row.reward !== null), (row) => row.group), shown = byGroup(listed);
  const groups = [...byGroup(runs[run].rows)].filter(([name]) => shown.has(name)).map(([name, rows]) => ({ rows, listed: shown.get(name) }));
  const count = Math.min(MOST_PERIODS, Math.ceil(groups.length / GROUPS_IN_A_PERIOD));
  const start = (period) => Math.floor((period * groups.length) / count);
  return Array.from({ length: count }, (_, period) => groups.slice(start(period), start(period + 1)));
}

function svgNode(tag, attributes, ...children) {
  const node = document.createElementNS(SVG, tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

function curveFigure(title, lines, lastRollout) {
  const values = lines.flatMap(({ points }) => points.map(([, value]) => value));
  const low = Math.min(0, ...values), high = Math.max(1, ...values);
  const placed = ([rollout, value]) => `${(100 * rollout) / lastRollout},${(100 * (high - value)) / (high - low)}`;
  // Each ends twice, so that a single point shows too.
  const drawn = lines.filter(({ points }) => points.length).map(({ points, look }) => svgNode("polyline", { class: look, points: [...points, points.at(-1)].map(placed).join(" ") }));
  const latest = lines.map(({ points, look }) => points.length > 0 && el("span", `latest ${look}`, points.at(-1)[1].toFixed(2)));
  const scale = el("p", "quiet", `${+low.toFixed(2)} to ${+high.toFixed(2)}, over ${counted(lastRollout, "rollout")}`);
  return el("figure", "", el("figcaption", "", title, ...latest), svgNode("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": title }, ...drawn), scale);
}

function drawCurves(byRun) {
  const isShown = runs.some(({ about }) => about.isTraining);
  document.body.classList.toggle("training", isShown);
  byId("curves").hidden = !isShown;
  if (!isShown) return;
  const series = byRun.flatMap((rows, run) =>
    [...Map.groupBy(rows.filter((row) => row.group), (row) => row.split)].map(([split, listed]) => ({ name: `${isComparing() ? letterOf(run) : ""} ${split}`.trim(), periods: periodsOf(listed, run) })));
  series.sort((a, b) => collator.compare(a.name, b.name));
  const lookOf = (at) => `run${at % 6}`, lastRollout = Math.max(1, ...runs.map(({ rows }) => rows.length));
  const curves = Object.entries(CURVES).map(([title, figure]) => [
    title,
    series.map(({ periods }, at) => ({ look: lookOf(at), points: periods.map((groups) => [groups.at(-1).rows.at(-1).number + 1, figure(groups)]).filter(([, value]) => value !== null) })),
  ]);
  const legend = () => el("p", "legend", ...series.map(({ name }, at) => el("span", `latest ${lookOf(at)}`, name)));
  redraw(byId("curves"), [curves, lastRollout], () => [...curves.map(([title, lines]) => curveFigure(title, lines, lastRollout)), ...(series.length > 1 ? [legend()] : [])]);
}
