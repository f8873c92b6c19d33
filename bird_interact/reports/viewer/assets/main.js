// From the address and the rows to the screen, and from the controls back to the address.
const page = {
  warnings: [],
  problem: "",
  isReading: true,
  isTouched: false, // once the reader is at the list, it is no longer sorted under them
  listedFor: null,
  wasReading: true,
  hasNewRows: false,
  wantsRow: true,
  wantsEpisode: false,
  shownHit: null,
};

function runLine({ about, totals }, run) {
  const mean = totals.scored ? (totals.reward / totals.scored).toFixed(3) : "none";
  const counts = ["scored", "masked", "failed"].map((outcome) => `${totals[outcome]} ${outcome}`);
  const regraded = about.regradedFrom && `regraded from ${about.regradedFrom}, with ${counted(totals.flips, "flip")}`;
  return el("div", "run",
    el("h1", "", isComparing() && runBadge(run), about.name),
    el("p", "facts quiet", `${about.model} · ${about.facts}`),
    regraded && el("p", "flip", regraded),
    el("p", "totals", [`mean reward ${mean}`, ...counts, ...(about.toCome ? [`${about.toCome} to come`] : [])].join(" · ")));
}

function drawHeader() {
  const own = runs.flatMap(({ about }) => about.warnings.map((warning) => `${about.name}: ${warning}`));
  const notices = [page.problem && `Nothing new can be shown: ${page.problem}`, ...own, ...page.warnings].filter(Boolean);
  redraw(byId("notices"), notices, () => notices.map((notice) => el("p", "", `${notice}.`)));
  if (!runs.length) return;
  document.title = `${runs.map(({ about }) => about.name).join(", ")} · bird-interact`;
  redraw(byId("runs"), runs.map(({ about, totals }) => [about, totals]), () => runs.map(runLine));
  document.body.classList.toggle("comparing", isComparing());
  document.body.style.setProperty("--runs", runs.length);
  byId("columns").hidden = !isComparing();
  redraw(byId("columns"), runs.length, () => [el("span", "task", "task"), ...runs.map((_, run) => el("span", "number", runBadge(run)))]);
}

function drawFilters(place) {
  if (byId("search").value !== place.search) byId("search").value = place.search;
  for (const field of SELECTS) {
    const known = field === "outcome" ? ["lost", "solved", "masked", "failed"] : [...valuesSeen[field]].sort(collator.compare);
    const values = [...new Set([...known, place[field]])].filter(Boolean);
    redraw(byId(field), values, () => [new Option(`any ${field}`, ""), ...values.map((value) => new Option(value, value))]);
    byId(field).value = place[field];
    byId(field).hidden = OF_TRAINING.includes(field) && !values.length;
  }
  byId("changed-label").hidden = !(isComparing() || runs[0].about.regradedFrom || place.changed);
  byId("changed-text").textContent = isComparing() ? "Only tasks whose reward changed" : "Only flips";
  byId("changed").checked = Boolean(place.changed);
}

function linkOf(entry, place) {
  const repeat = isComparing() ? defaultPair(entry, { ...place, task: null })[0].repeat : entry.repeat;
  return addressOf({ ...place, task: entry.task, repeat, left: "", right: "" });
}

function updateList(place, hasNewRows) {
  const filters = JSON.stringify(FILTERS.map((name) => place[name])), isOther = filters !== page.listedFor;
  if (!isOther && !hasNewRows) return;
  const matching = matchingEntries(place);
  if (isOther || (page.wasReading && !page.isTouched)) {
    setEntries(matching.sort(inOrder));
    page.listedFor = filters;
  } else appendEntries(matching);
  if (isOther) byId("scroller").scrollTop = 0;
  page.wantsRow ||= isOther || (page.wasReading && !page.isTouched);
  drawCharts(list.entries);
}

function nothingToShow(place) {
  if (page.isReading) return "Reading the run…";
  if (place.task !== null) return `There is no episode ${place.task} #${place.repeat} here.`;
  return entries.size ? "Nothing matches the filters." : "No episode has ended yet.";
}

async function draw() {
  if (!runs.length) return;
  const address = location.hash, place = readAddress();
  drawFilters(place);
  const isSearched = await search(place.search).then(() => true, (error) => !(page.problem = error.message));
  if (address !== location.hash) return; // a later call draws that
  drawHeader();
  updateList(place, page.hasNewRows);
  page.hasNewRows = false;
  if (!isSearched) page.listedFor = null;
  list.current = place.task === null ? list.entries[0] : entries.get(keyOf(place));
  list.linkOf = (entry) => linkOf(entry, place);
  if (page.wantsRow && list.current) scrollToCurrent();
  page.wantsRow &&= !list.current;
  drawList();
  const count = `${list.entries.length} of ${counted(entries.size, isComparing() ? "task" : "episode")}`;
  const isHidden = list.current && !list.positions.has(list.current);
  const remark = page.isReading ? "still reading…" : isHidden ? "the open one is not among them" : "j and k move";
  redraw(byId("count"), [count, remark], () => [`${count} · ${remark}`]);
  await drawPanes(list.current, place, nothingToShow(place));
  if (!list.current || address !== location.hash) return;
  if (page.wantsEpisode) {
    byId("episode").scrollIntoView();
    byId("episode").focus({ preventScroll: true });
  }
  if (panes.firstHit && (page.wantsEpisode || panes.firstHit !== page.shownHit)) scrollToMark((page.shownHit = panes.firstHit));
  page.wantsEpisode = false;
}

function go(address, { replace = false, toEpisode = false, state = null } = {}) {
  if (address !== (location.hash || "#")) history[replace ? "replaceState" : "pushState"](state, "", address === "#" ? location.pathname : address);
  Object.assign(page, { wantsRow: true, wantsEpisode: toEpisode });
  return draw();
}

async function follow() {
  let pause = 1000;
  try {
    const news = await source.news(runs.map(({ rows }) => rows.length));
    page.hasNewRows = takeRows(news) || page.hasNewRows;
    Object.assign(page, { warnings: news.warnings, problem: "", wasReading: page.isReading, isReading: page.isReading && Boolean(news.more) });
    if (news.more) pause = 0;
  } catch (error) {
    page.problem = error.message;
  }
  drawHeader();
  if (!page.problem) await draw();
  if (source.isLive) setTimeout(follow, pause);
}

// Controls

async function move(by, toEpisode) {
  const place = readAddress(), current = place.task === null ? list.entries[0] : entries.get(keyOf(place));
  const position = (list.positions.get(current) ?? (Number.isFinite(by) ? -by : 0)) + by;
  const entry = list.entries[Math.max(0, Math.min(list.entries.length - 1, position))] ?? current;
  if (!entry) return;
  page.isTouched = true;
  // A walk along the list is one step of the history.
  await go(linkOf(entry, place), { toEpisode, replace: !toEpisode && Boolean(history.state?.isWalking), state: { isWalking: !toEpisode } });
  if (!toEpisode) focusList();
}

function keyActions(target) {
  if (target.matches("#search")) return { Escape: focusList, Enter: focusList };
  const screenful = Math.max(1, Math.floor(byId("scroller").clientHeight / ROW_HEIGHT) - 1);
  const steps = { ArrowDown: 1, ArrowUp: -1, PageDown: screenful, PageUp: -screenful, End: Infinity, Home: -Infinity };
  const walks = byId("scroller").contains(target) && Object.fromEntries(Object.entries(steps).map(([key, by]) => [key, () => move(by, false)]));
  return { j: () => move(1, true), k: () => move(-1, true), "/": () => byId("search").focus(), Escape: focusList, ...walks };
}

document.addEventListener("keydown", (event) => {
  const action = !(event.ctrlKey || event.metaKey || event.altKey) && keyActions(event.target)[event.key];
  if (!action) return;
  event.preventDefault();
  action();
});
byId("filters").addEventListener("input", ({ target }) => {
  const place = readAddress(), value = target.type === "checkbox" ? (target.checked ? "1" : "") : target.value;
  go(addressOf({ ...place, [target.id]: value }), { replace: target.id === "search" && Boolean(place.search && value) });
});
byId("panes").addEventListener("input", () => {
  const chosen = Object.fromEntries([...byId("panes").querySelectorAll("select")].map((select) => [select.name, select.value]));
  go(addressOf({ ...readAddress(), task: list.current.task, ...chosen }));
});
byId("list").addEventListener("click", (event) => {
  const link = event.target.closest("a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(link.getAttribute("href"), { toEpisode: true });
});
byId("scroller").addEventListener("scroll", ({ target }) => {
  byId("columns").scrollLeft = target.scrollLeft;
  drawList();
});
for (const type of ["pointerdown", "wheel", "keydown"]) byId("scroller").addEventListener(type, () => (page.isTouched = true), { passive: true });
new ResizeObserver(drawList).observe(byId("scroller"));
byId("to-list").addEventListener("click", focusList);
addEventListener("hashchange", () => {
  Object.assign(page, { wantsRow: true, wantsEpisode: readAddress().task !== null });
  if (!page.wantsEpisode) scrollTo(0, 0);
  draw();
});

// A browser may refuse storage, and then the choice lasts until the page is left.
function remembered(name, value) {
  try {
    if (value !== undefined) localStorage.setItem(`bird-interact ${name}`, value);
    return localStorage.getItem(`bird-interact ${name}`) ?? "";
  } catch {
    return value ?? "";
  }
}
byId("theme").addEventListener("click", () => {
  const root = document.documentElement;
  const isDark = root.className ? root.className === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.className = remembered("theme", isDark ? "light" : "dark");
});
byId("charts").addEventListener("toggle", () => remembered("charts", byId("charts").open ? "" : "closed"));
document.documentElement.className = remembered("theme");
byId("charts").open = !remembered("charts");

history.scrollRestoration = "manual";
page.wantsEpisode = readAddress().task !== null;
follow();
