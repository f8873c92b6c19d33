// The open episode, or two of one task next to each other.
const panes = { signature: null, marked: null, firstHit: null };
const paneName = (row) => `${letterOf(row.run)}.${row.repeat}`;

// The pair that shows best why the task is listed: of the first run, and of the run whose mean differs most from it.
// Their rewards differ in the direction in which the means do.
function defaultPair(entry, place) {
  const passes = rowFilter(place), rows = [...entry.rows].sort((a, b) => a.run - b.run || a.repeat - b.repeat);
  const best = (candidates, ...wishes) => wishes.reduce((left, wish) => (left.some(wish) ? left.filter(wish) : left), candidates)[0];
  const atRepeat = (row) => place.task === null || row.repeat === place.repeat;
  const firsts = rows.filter((row) => row.run === rows[0].run), others = rows.filter((row) => row.run !== rows[0].run);
  const means = rowsByRun(entry).map(meanReward), base = means[rows[0].run];
  const change = (row) => (base === null || means[row.run] === null ? 0 : means[row.run] - base);
  const largest = others.reduce((most, row) => Math.max(most, Math.abs(change(row))), 0), changedMost = (row) => Math.abs(change(row)) === largest;
  const shows = (a, b) => a.reward !== null && b.reward !== null && Math.sign(b.reward - a.reward) === Math.sign(change(b));
  const partners = (row) => others.filter((other) => changedMost(other) && shows(row, other));
  const left = best(firsts, atRepeat, passes, (row) => partners(row).length > 0, (row) => partners(row).some((other) => other.repeat === row.repeat));
  const right = best(others, (row) => passes(left) || passes(row), changedMost, (row) => shows(left, row), (row) => row.repeat === left.repeat);
  return [left, right];
}

function chosenRows(entry, place) {
  if (!isComparing()) return entry.rows.slice(0, 1);
  return defaultPair(entry, place).map((row, side) => entry.rows.find((other) => paneName(other) === place[PANES[side]]) ?? row);
}

function drawChoosers(entry) {
  const label = (row) => `${letterOf(row.run)} · ${runs[row.run].about.name} · #${row.repeat} · ${rewardLabel(row).textContent} · ${row.ending}`;
  for (const select of byId("panes").querySelectorAll("select")) {
    const rows = [...entry.rows].sort((a, b) => a.run - b.run || a.repeat - b.repeat);
    redraw(select, rows.length, () => rows.map((row) => new Option(label(row), paneName(row), false, paneName(row) === select.dataset.shown)));
  }
}

async function paneNode(row, side) {
  if (!row) return el("div", "pane", paragraph("No other run has an episode of this task.", "quiet"));
  const chooser = isComparing() && Object.assign(el("select"), { name: PANES[side], ariaLabel: `Episode on the ${PANES[side]}` });
  if (chooser) chooser.dataset.shown = paneName(row);
  const flip = "was" in row && paragraph(`Regraded: it was ${rewardText(row.was)} in ${runs[row.run].about.regradedFrom}.`, "flip");
  const heading = el("h2", "", isComparing() && runBadge(row.run), `${row.task} #${row.repeat} · `, rewardLabel(row));
  return el("div", "pane", heading, chooser, flip, ...(await source.steps(row)).map(stepNode));
}

async function drawPanes(entry, place, otherwise) {
  const rows = entry ? chosenRows(entry, place) : [];
  const signature = JSON.stringify(entry ? [entry.task, ...rows.map((row) => row && paneName(row))] : otherwise);
  if (signature !== panes.signature) {
    panes.signature = signature;
    let nodes = [paragraph(otherwise, "quiet")], isLoaded = true;
    try {
      if (entry) nodes = await Promise.all(rows.map(paneNode));
    } catch (error) {
      [nodes, isLoaded] = [[paragraph(`The episode could not be loaded: ${error.message}.`, "bad")], false];
    }
    if (signature !== panes.signature) return; // another was chosen meanwhile
    const focused = byId("panes").contains(document.activeElement) && document.activeElement;
    byId("panes").replaceChildren(...nodes);
    if (focused) (byId("panes").querySelector(`select[name="${focused.name}"]`) ?? byId("episode")).focus({ preventScroll: true });
    byId("episode").scrollTop = 0;
    Object.assign(panes, { signature: isLoaded ? signature : null, marked: null });
  }
  if (entry) drawChoosers(entry);
  if (panes.marked !== place.search) panes.firstHit = markTerms(termsOf((panes.marked = place.search)));
}
