// The open episode, or two of one task next to each other.
const panes = { signature: null, marked: null };
const paneName = (row) => `${letterOf(row.run)}.${row.repeat}`;

// The pair that shows best why the task is listed: of the first run and another, with different rewards if there are such.
function defaultPair(entry, place) {
  const passes = rowFilter(place), rows = [...entry.rows].sort((a, b) => a.run - b.run || a.repeat - b.repeat);
  const best = (candidates, ...wishes) => wishes.reduce((left, wish) => (left.some(wish) ? left.filter(wish) : left), candidates)[0];
  const atRepeat = (row) => place.task === null || row.repeat === place.repeat;
  const firsts = rows.filter((row) => row.run === rows[0].run), others = rows.filter((row) => row.run !== rows[0].run);
  const differ = (a, b) => a.reward !== null && b.reward !== null && a.reward !== b.reward;
  const left = best(firsts, atRepeat, passes, (row) => others.some((other) => other.repeat === row.repeat && differ(row, other)));
  const right = best(others, (row) => passes(left) || passes(row), (row) => differ(left, row), (row) => row.repeat === left.repeat);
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
  if (panes.marked !== place.search) markTerms(termsOf((panes.marked = place.search)));
}
