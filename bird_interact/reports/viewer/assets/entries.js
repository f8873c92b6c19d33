// What the list holds. With one run an entry is an episode; with several it is a task, with its episodes in each.
const runs = []; // each with `about` and `rows`
const entries = new Map();
const valuesSeen = Object.fromEntries(SELECTS.slice(1).map((field) => [field, new Set()]));
const collator = new Intl.Collator("en", { numeric: true });
const isComparing = () => runs.length > 1;
const keyOf = ({ task, repeat }) => (isComparing() ? task : `${task}/${repeat}`);
const inOrder = (a, b) => (a.task === b.task ? a.repeat - b.repeat : collator.compare(a.task, b.task));

function addRow(run, row) {
  const { rows, totals } = runs[run], key = keyOf(row);
  rows.push(Object.assign(row, { run, number: rows.length }));
  totals[row.reward === null ? row.outcome : "scored"] += 1;
  totals.reward += row.reward ?? 0;
  totals.flips += "was" in row;
  for (const field in valuesSeen) if (row[field]) valuesSeen[field].add(row[field]);
  if (!entries.has(key)) entries.set(key, { task: row.task, repeat: row.repeat, rows: [] });
  entries.get(key).rows.push(row);
}

// Returns whether there are new episodes.
function takeRows(news) {
  news.runs.forEach(({ about }, run) => {
    runs[run] ??= { rows: [], totals: { scored: 0, masked: 0, failed: 0, reward: 0, flips: 0 } };
    runs[run].about = about;
  });
  news.runs.forEach(({ rows }, run) => rows.forEach((row) => addRow(run, row)));
  return news.runs.some(({ rows }) => rows.length);
}

function meanReward(rows) {
  const scored = rows.filter((row) => row.reward !== null);
  return scored.length ? Math.round((1e6 * scored.reduce((sum, row) => sum + row.reward, 0)) / scored.length) / 1e6 : null;
}

const rowsByRun = (entry) => runs.map((_, run) => entry.rows.filter((row) => row.run === run));

// An outage is no change.
function hasChanged(entry) {
  if (!isComparing()) return "was" in entry.rows[0];
  return new Set(rowsByRun(entry).map(meanReward).filter((mean) => mean !== null)).size > 1;
}

const findings = { search: "", starts: [], numbers: [] };

// Brings `findings` up to date, asking only about the episodes that are new.
async function search(text) {
  const isSame = findings.search === text, ends = runs.map(({ rows }) => rows.length), terms = termsOf(text);
  if (!terms.length || (isSame && ends.every((end, run) => end === findings.starts[run]))) return;
  const found = await source.search(terms, isSame ? findings.starts : []);
  if (readAddress().search !== text) return;
  if (findings.search !== text) findings.numbers = runs.map(() => new Set());
  found.forEach((numbers, run) => numbers.forEach((number) => findings.numbers[run].add(number)));
  Object.assign(findings, { search: text, starts: ends });
}

function rowFilter(place) {
  const chosen = SELECTS.filter((field) => place[field]), isSearching = termsOf(place.search).length > 0;
  const isFound = (row) => findings.search === place.search && findings.numbers[row.run].has(row.number);
  return (row) => chosen.every((field) => row[field] === place[field]) && (!isSearching || isFound(row));
}

function matchingEntries(place) {
  const passes = rowFilter(place);
  return [...entries.values()].filter((entry) => entry.rows.some(passes) && (!place.changed || hasChanged(entry)));
}
