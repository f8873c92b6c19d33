// The address is the page's whole state: #task/repeat?search=…&outcome=…
const SELECTS = ["outcome", "ending", "database", "category", "split", "level", "kind"];
const OF_TRAINING = SELECTS.slice(-3);
const FILTERS = ["search", ...SELECTS, "changed"];
const PANES = ["left", "right"]; // each names a run and a repeat, as B.2
const MOST_TERMS = 100;

function readAddress() {
  const [, path, query] = location.hash.match(/^#?([^?]*)\??(.*)$/);
  const given = new URLSearchParams(query), place = { task: null, repeat: 0 };
  for (const name of [...FILTERS, ...PANES]) place[name] = given.get(name) ?? "";
  if (!path) return place;
  const [, task, repeat] = path.match(/^(.*?)(?:\/(\d+))?$/);
  try {
    place.task = decodeURIComponent(task);
  } catch {
    place.task = task;
  }
  place.repeat = Number(repeat ?? 0);
  return place;
}

function addressOf(place) {
  const query = new URLSearchParams([...FILTERS, ...PANES].filter((name) => place[name]).map((name) => [name, place[name]])).toString();
  const path = place.task === null ? "" : `${encodeURIComponent(place.task)}/${place.repeat}`;
  return `#${path}${query && `?${query}`}`;
}

function termsOf(search) {
  const terms = [...search.matchAll(/"([^"]+)"|\S+/g)].map(([word, phrase]) => searchable(phrase ?? word));
  return [...new Set(terms.filter(Boolean))].slice(0, MOST_TERMS);
}
