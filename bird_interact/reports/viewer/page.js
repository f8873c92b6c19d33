"use strict";
// Everything from a run reaches the page as text nodes. Nothing here parses HTML.
const byId = (id) => document.getElementById(id);
const PAGE = 200;
const FILTERS = ["outcome", "ending", "database", "category"];
const isExport = byId("index") !== null;
const state = { rows: [], matches: [], edition: 0, shown: PAGE, opened: null, about: null };

function el(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter((child) => child !== null && child !== undefined && child !== false));
  return node;
}
const words = (name) => name.replaceAll("_", " ");
const linkOf = (row) => `#${encodeURIComponent(row.task)}/${row.repeat}`;

// Data

const texts = isExport ? JSON.parse(byId("texts").textContent) : [];
const embedded = (id) => JSON.parse(byId(id).textContent, (_, value) => (value?.$text === undefined ? value : texts[value.$text]));

async function fetched(path) {
  const reply = await fetch(path);
  if (!reply.ok) throw new Error(reply.statusText);
  return reply.json();
}

function take(news) {
  const replaced = news.start === 0 && state.rows.length > 0;
  if (state.about && !news.rows.length && !replaced) return;
  if (replaced) Object.assign(state, { rows: [], opened: null });
  for (const row of news.rows) state.rows.push(Object.assign(row, { number: state.rows.length, link: linkOf(row) }));
  Object.assign(state, { about: news.about, edition: news.edition });
  drawHeader();
  drawFilters();
  drawList();
  openLinked();
}

async function follow() {
  let pause = 1000;
  try {
    const news = await fetched(`rows/${state.edition}/${state.rows.length}`);
    take(news);
    if (news.more) pause = 0;
  } catch {
    // The server has stopped, and may come back.
  }
  setTimeout(follow, pause);
}

// The overview

function drawHeader() {
  const { name, facts, planned } = state.about;
  const count = (outcome) => state.rows.filter((row) => row.outcome === outcome).length;
  const total = state.rows.reduce((sum, row) => sum + (row.reward ?? 0), 0);
  const mean = count("scored") ? (total / count("scored")).toFixed(3) : "none";
  const waiting = planned > state.rows.length ? ` · ${planned - state.rows.length} to come` : "";
  document.title = `${name} · bird-interact`;
  byId("name").textContent = name;
  byId("facts").textContent = Object.entries(facts).map((fact) => fact.join(" ")).join(" · ");
  byId("totals").textContent = `mean reward ${mean} · ${count("scored")} scored · ${count("masked")} masked · ${count("failed")} failed${waiting}`;
}

function drawFilters() {
  for (const field of FILTERS) {
    const select = byId(field), chosen = select.value;
    const values = [...new Set(state.rows.map((row) => row[field]))].sort();
    if (values.length + 1 === select.length) continue;
    select.replaceChildren(new Option(`any ${field}`, ""), ...values.map((value) => new Option(field === "ending" ? words(value) : value, value)));
    select.value = values.includes(chosen) ? chosen : "";
  }
}

function drawBars(id, entries, digits) {
  const largest = Math.max(...entries.map(([, value]) => value));
  byId(id).parentNode.hidden = !entries.length;
  byId(id).replaceChildren(...entries.flatMap(([label, value]) => {
    const bar = el("div", ["masked", "failed"].includes(label) ? "bar warn" : "bar");
    bar.style.width = `${(100 * value) / largest}%`;
    return [el("span", "", label), bar, el("span", "number", value.toFixed(digits))];
  }));
}

function drawPlots() {
  const rewards = new Map(), coins = new Map();
  const scored = state.matches.filter((row) => row.outcome === "scored");
  const add = (map, key, amount) => map.set(key, (map.get(key) ?? 0) + amount);
  for (const row of state.matches) add(rewards, row.reward?.toFixed(1) ?? row.outcome, 1);
  for (const row of scored) for (const [tool, spent] of Object.entries(row.coins)) add(coins, tool, spent / scored.length);
  drawBars("rewards", [...rewards].sort(), 0);
  drawBars("coins", [...coins].sort((a, b) => b[1] - a[1]), 2);
}

function rewardLabel(episode) {
  const tone = episode.reward === 1 ? "good" : episode.reward === 0 ? "bad" : "warn";
  return el("span", `number ${tone}`, episode.reward?.toFixed(1) ?? episode.outcome);
}

const collator = new Intl.Collator("en", { numeric: true });

function drawList() {
  const terms = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const chosen = FILTERS.map((field) => [field, byId(field).value]).filter(([, value]) => value);
  const holds = (row, term) => (row.searched ??= `${row.task} ${row.database} ${row.text}`.toLowerCase()).includes(term);
  state.matches = state.rows
    .filter((row) => chosen.every(([field, value]) => row[field] === value) && terms.every((term) => holds(row, term)))
    .sort((a, b) => (a.task === b.task ? a.repeat - b.repeat : collator.compare(a.task, b.task)));
  const focused = byId("list").contains(document.activeElement) && document.activeElement.hash;
  byId("list").replaceChildren(...state.matches.slice(0, state.shown).map((row) => {
    const name = el("span", "", row.task, row.repeat > 0 && el("span", "quiet", ` #${row.repeat}`));
    return el("li", "", Object.assign(el("a", "", name, el("span", "quiet", words(row.ending)), rewardLabel(row)), { href: row.link }));
  }));
  byId("count").textContent = `${state.matches.length} of ${state.rows.length} episodes · j and k move`;
  byId("more").hidden = state.matches.length <= state.shown;
  if (focused) anchorOf(focused)?.focus();
  markOpened();
  drawPlots();
}

const anchorOf = (link) => [...byId("list").querySelectorAll("a")].find((anchor) => anchor.getAttribute("href") === link);

function markOpened() {
  byId("list").querySelector("[aria-current]")?.removeAttribute("aria-current");
  anchorOf(state.opened?.link)?.setAttribute("aria-current", "true");
}

// One episode

const KEYWORDS = new Set(`select from where group by order having limit offset join left right inner outer full cross on using as and or not in
  is null like between case when then else end with recursive union all distinct insert into values update set delete create alter drop table
  view function trigger index returns return begin commit over partition filter asc desc exists cast true false replace`.split(/\s+/));

function highlighted(sql) {
  const tokens = String(sql).match(/--.*|\/\*[^]*?(?:\*\/|$)|'[^']*'?|\d+(?:\.\d+)?\b|\w+|\s+|[^]/g) ?? [];
  const block = el("pre", "sql");
  for (const token of tokens) {
    const kind = /^(--|\/\*)/.test(token) ? "comment" : token[0] === "'" ? "string" : /^\d/.test(token) ? "literal" : KEYWORDS.has(token.toLowerCase()) && "keyword";
    block.append(kind ? el("span", kind, token) : token);
  }
  return block;
}

function resultTable(text) {
  const [header, rule, ...lines] = text.split("\n");
  const remark = /^\((no rows|cut short.*)\)$/.test(lines.at(-1)) && lines.pop();
  const names = header.split(" | "), rows = lines.map((line) => line.split(" | "));
  // A cell may itself hold a separator; then only the text that the agent saw is true.
  if (!/^-+$/.test(rule) || rows.some((cells) => cells.length !== names.length)) return el("pre", "", text);
  const line = (tag, cells) => el("tr", "", ...cells.map((cell) => el(tag, "", cell)));
  return el("div", "result", el("table", "", line("th", names), ...rows.map((cells) => line("td", cells))), remark && el("p", "quiet", remark));
}

const folded = (label, content) => el("details", "", el("summary", "", label), content);
const paragraph = (text, tone = "") => el("p", `text ${tone}`, text);
const step = (kind, title, ...body) => el("section", `step ${kind}`, el("div", "title", ...title), ...body);

function stages(exchange) {
  if (!exchange) return [];
  return [
    el("p", "quiet", `Stage 1 chose ${exchange.action}`),
    exchange.stage1 !== exchange.action && folded("Stage 1 as written", el("pre", "", exchange.stage1)),
    ...exchange.rejected.map((item) => folded(`A reply was stopped: ${words(item.reason)}`, el("pre", "", item.reply))),
  ];
}

function verdict(submission) {
  if (!submission) return [];
  const tone = (line) => ({ "- ": "bad", "+ ": "good" })[line.slice(0, 2)] ?? "";
  const showsDiff = submission.detail && !["sql_error", "timeout"].includes(submission.reason);
  return [
    el("p", submission.passed ? "good" : "bad", `Phase ${submission.phase}: ${words(submission.reason)}`),
    showsDiff && el("pre", "diff", ...submission.detail.split("\n").map((line) => el("span", tone(line), `${line}\n`))),
    submission.evidence && el("p", "", "The rows on which the two differ, as a script to run on a copy of the database:"),
    submission.evidence && el("pre", "evidence", submission.evidence),
  ];
}

function toolSteps(episode, submissions, exchanges) {
  let left = episode.budget;
  return episode.tool_calls.map((call) => {
    left = Math.max(0, left - call.coins);
    const output = call.output.replace(/\n\n\[[\d.]+ of [\d.]+ coins left\]$/, "");
    const budget = episode.budget ? [el("span", "quiet", `${left} of ${episode.budget} coins`), Object.assign(el("meter"), { max: episode.budget, value: left, ariaLabel: "Coins left" })] : [];
    const { sql, question } = call.arguments ?? {}, given = JSON.stringify(call.arguments);
    const input = typeof sql === "string" ? highlighted(sql) : typeof question === "string" ? paragraph(question) : given !== "{}" && el("pre", "", given);
    let body = [output.length > 400 ? folded(`${output.length} characters`, el("pre", "", output)) : el("pre", "", output)];
    if (call.coins && call.name === "submit") body = [...verdict(submissions.shift()), paragraph(output)];
    else if (call.coins && call.name === "ask") body = [...stages(exchanges.shift()), paragraph(`User: ${output}`, "good")];
    else if (call.is_error) body = [paragraph(output, "bad")];
    else if (call.name === "execute") body = [resultTable(output)];
    return step("agent", [call.name, ...budget], input, ...body);
  });
}

function messageSteps(episode, submissions, exchanges) {
  let graded = false;
  return episode.turns.slice(1).map((turn) => {
    if (turn.role === "user") return step("user", ["User"], ...(graded ? verdict(submissions.shift()) : stages(exchanges[0]?.reply === turn.content && exchanges.shift())), paragraph(turn.content));
    graded = Boolean(turn.sql);
    return step("agent", ["Agent"], ...(graded ? [highlighted(turn.sql), folded("The whole message", paragraph(turn.content))] : [paragraph(turn.content)]));
  });
}

function drawEpisode(episode) {
  const submissions = episode.phases.flatMap((phase, index) => phase.submissions.map((item) => ({ ...item, phase: index + 1 })));
  const exchanges = [...episode.exchanges], { usage } = episode.agent;
  const facts = [episode.database, episode.category, episode.difficulty, words(episode.stop_reason), `${episode.duration_seconds.toFixed(2)} s`, usage.calls && `${usage.input_tokens + usage.output_tokens} tokens`];
  const missed = episode.critical_ambiguities.filter((term) => !episode.ambiguities_asked.includes(term));
  const notices = [
    episode.failure && [`No reward: ${episode.failure.kind}`, episode.failure.message],
    episode.note && ["Note", episode.note],
    ...episode.solution_errors.map((error) => [`Phase ${error.phase} of the task is broken (${words(error.kind)})`, error.message]),
  ];
  byId("episode").replaceChildren(
    el("h2", "", `${episode.task_id} #${episode.repeat} · `, rewardLabel(episode)),
    el("p", "quiet", [...facts, missed.length && `never asked about: ${missed.join(", ")}`].filter(Boolean).join(" · ")),
    ...notices.filter(Boolean).map(([title, text]) => step("notice", [title], paragraph(text))),
    step("user", ["User"], paragraph(episode.request), folded("The whole opening message", el("pre", "", episode.turns[0]?.content))),
    ...toolSteps(episode, submissions, exchanges),
    ...messageSteps(episode, submissions, exchanges),
    ...episode.solutions.map((sql, index) => folded(`Solution of phase ${index + 1}`, highlighted(sql))),
  );
  byId("episode").scrollTop = 0;
}

async function openLinked() {
  const row = location.hash ? state.rows.find((item) => item.link === location.hash) : state.opened ?? state.matches[0];
  if (row && row === state.opened) return;
  state.opened = row;
  markOpened();
  if (!row) return byId("episode").replaceChildren(paragraph(location.hash ? "This run has no such episode yet." : "No episode has ended yet.", "quiet"));
  try {
    const episode = isExport ? embedded(`episode-${row.number}`) : await fetched(`episode/${row.number}`);
    if (state.opened === row) drawEpisode(episode);
  } catch (error) {
    byId("episode").replaceChildren(paragraph(`The episode could not be loaded: ${error.message}`, "bad"));
  }
}

// Controls

function showMore() {
  state.shown += PAGE;
  drawList();
}

function move(by) {
  const index = state.matches.findIndex((row) => row.link === (location.hash || state.opened?.link)) + by;
  if (!state.matches[index]) return;
  while (index >= state.shown) showMore();
  location.hash = state.matches[index].link;
  anchorOf(state.matches[index].link).focus();
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const inList = byId("list").contains(event.target);
  const actions = event.target.matches("input, select")
    ? { Escape: () => event.target.blur() }
    : { j: () => move(1), k: () => move(-1), "/": () => byId("search").focus(), ...(inList && { ArrowDown: () => move(1), ArrowUp: () => move(-1) }) };
  if (!actions[event.key]) return;
  event.preventDefault();
  actions[event.key]();
});
byId("filters").addEventListener("input", () => {
  state.shown = PAGE;
  drawList();
});
byId("more").addEventListener("click", showMore);
byId("theme").addEventListener("click", () => {
  const root = document.documentElement;
  const dark = root.className ? root.className === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.className = dark ? "light" : "dark";
});
addEventListener("hashchange", openLinked);

if (isExport) take(embedded("index"));
else follow();
