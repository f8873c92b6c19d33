// The list. Only the rows near the window exist, and none is moved or made anew while it is there.
const ROW_HEIGHT = 28, SPARE_ROWS = 30, KEPT_LETTERS = 6;
const list = { entries: [], positions: new Map(), nodes: new Map(), current: null, linkOf: null };

function setEntries(listed) {
  list.entries = listed;
  list.positions = new Map(listed.map((entry, position) => [entry, position]));
}

// Those that are not listed yet go to the end, so that no row slides away under the reader.
function appendEntries(matching) {
  for (const entry of matching.filter((item) => !list.positions.has(item)).sort(inOrder)) {
    list.positions.set(entry, list.entries.push(entry) - 1);
  }
}

// Ids differ at their end as a rule, so one that does not fit is cut in the middle.
function taskName(task, repeat = 0) {
  const letters = [...task], head = el("span", "head", letters.slice(0, -KEPT_LETTERS).join(""));
  const tail = el("span", "tail", letters.slice(-KEPT_LETTERS).join(""), repeat > 0 && el("span", "quiet", ` #${repeat}`));
  head.style.maxWidth = `calc(100% - ${tail.textContent.length + 1}ch)`;
  return el("span", "name", head, tail);
}

function episodeCells(row) {
  const name = taskName(row.task, row.repeat);
  return [name, "was" in row && el("span", "flip", `was ${rewardText(row.was)}`), el("span", "ending quiet", row.ending), rewardLabel(row)];
}

function taskCells(entry) {
  const cells = rowsByRun(entry).map((rows) => {
    const mean = meanReward(rows);
    if (mean !== null) return rewardLabel({ reward: mean });
    return rows.length ? rewardLabel(rows[0]) : el("span", "number quiet", "–");
  });
  return [el("span", "task", taskName(entry.task), hasChanged(entry) && el("span", "flip", "changed")), ...cells];
}

function drawRow(entry, node) {
  node.style.top = `${list.positions.get(entry) * ROW_HEIGHT}px`;
  node.setAttribute("href", list.linkOf(entry));
  node.tabIndex = entry === (list.positions.has(list.current) ? list.current : list.entries[0]) ? 0 : -1;
  node.ariaCurrent = entry === list.current ? "true" : null;
  redraw(node, entry.rows.length, () => (isComparing() ? taskCells(entry) : episodeCells(entry.rows[0])).filter(Boolean));
}

function drawList() {
  const { scrollTop, clientHeight } = byId("scroller"), holder = byId("list");
  holder.style.height = `${list.entries.length * ROW_HEIGHT}px`;
  const top = Math.min(scrollTop, Math.max(0, list.entries.length * ROW_HEIGHT - clientHeight));
  const first = Math.max(0, Math.floor(top / ROW_HEIGHT) - SPARE_ROWS);
  const near = list.entries.slice(first, Math.ceil((top + clientHeight) / ROW_HEIGHT) + SPARE_ROWS), wanted = new Set(near);
  for (const [entry, node] of list.nodes) {
    if (wanted.has(entry)) continue;
    node.remove();
    list.nodes.delete(entry);
  }
  let next = holder.firstChild;
  for (const entry of near) {
    if (!list.nodes.has(entry)) list.nodes.set(entry, Object.assign(el("a", "row"), { title: entry.task }));
    const node = list.nodes.get(entry);
    if (node === next) next = node.nextSibling;
    else holder.insertBefore(node, next);
    drawRow(entry, node);
  }
}

function scrollToCurrent() {
  if (!list.positions.has(list.current)) return;
  drawList(); // for its height
  const scroller = byId("scroller"), top = list.positions.get(list.current) * ROW_HEIGHT;
  scroller.scrollTop = Math.min(top, Math.max(scroller.scrollTop, top + ROW_HEIGHT - scroller.clientHeight));
  drawList();
}

function focusList() {
  scrollToCurrent();
  (list.nodes.get(list.current) ?? byId("list").firstChild ?? byId("search")).focus();
}
