// One episode's steps, as the server laid them out.
const KEYWORDS = new Set(`select from where group by order having limit offset join left right inner outer full cross on using as and or not in
  is null like between case when then else end with recursive union all distinct insert into values update set delete create alter drop table
  view function trigger index returns return begin commit over partition filter asc desc exists cast true false replace`.split(/\s+/));

function highlighted(sql) {
  const tokens = sql.match(/--.*|\/\*[^]*?(?:\*\/|$)|'[^']*'?|\d+(?:\.\d+)?\b|\w+|\s+|[^]/g) ?? [];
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

function diff(text) {
  const lines = text.split("\n"), tone = (line) => ({ "- ": "good", "+ ": "bad" })[line.slice(0, 2)] ?? "";
  const meanings = text.startsWith("the order differs") ? ["in the solution's order", "in the answer's order"] : ["in the solution, and missing from the answer", "in the answer, and not in the solution"];
  const legend = el("p", "legend", el("span", "good", `- ${meanings[0]}`), el("span", "bad", `+ ${meanings[1]}`));
  // Earlier releases wrote text without quotes.
  const looksAlike = lines.some((line) => line.startsWith("- (") && lines.includes(`+${line.slice(1)}`)) && !/differs/.test(text);
  return el("div", "",
    lines.some(tone) && legend,
    el("pre", "diff", ...lines.map((line) => el("span", tone(line), `${line}\n`))),
    looksAlike && el("p", "quiet", "Rows that look alike differ in a type, such as a number against a text, or past what is shown."));
}

const folded = (label, content) => el("details", "", el("summary", "", label), content);
const BLOCKS = {
  text: paragraph,
  reasoning: (text) => Object.assign(folded("Reasoning", paragraph(text, "reasoning")), { open: true }),
  pre: (text) => el("pre", "", text),
  sql: highlighted,
  table: resultTable,
  diff,
};

function stepNode({ kind, title, coins, blocks }) {
  const [left, budget] = coins ?? [];
  const purse = coins ? [el("span", "quiet", `${left} of ${budget} coins`), Object.assign(el("meter"), { max: budget, value: left, ariaLabel: "Coins left" })] : [];
  const body = blocks.map(([type, text, tone, fold]) => (fold ? folded(fold, BLOCKS[type](text, tone)) : BLOCKS[type](text, tone)));
  return el("section", `step ${kind}`, title !== "" && el("div", "title", el("span", "name", title), ...purse), ...body);
}

// Marks the terms of the search, and opens the folds that hold them. Returns the first mark.
const MOST_MARKS = 2000;
function markTerms(terms) {
  const ranges = [];
  const patterns = terms.map((term) => term.replace(/[.*+?^${}()|[\]\\]/g, "\\$&").replaceAll(" ", "\\s+").replaceAll("_", "[_ ]"));
  for (const part of terms.length ? byId("panes").querySelectorAll(".text, .title .name, h2 .number, pre, td, th") : []) {
    const walker = document.createTreeWalker(part, NodeFilter.SHOW_TEXT);
    let node = walker.nextNode(), passed = 0;
    function pointAt(offset) {
      for (; offset > passed + node.length; node = walker.nextNode()) passed += node.length;
      return [node, offset - passed];
    }
    for (const match of part.textContent.matchAll(new RegExp(patterns.join("|"), "gi"))) {
      part.closest("details")?.setAttribute("open", "");
      if (ranges.length === MOST_MARKS) break;
      const range = new Range();
      range.setStart(...pointAt(match.index));
      range.setEnd(...pointAt(match.index + match[0].length));
      ranges.push(range);
    }
  }
  CSS.highlights?.set("found", new Highlight(...ranges));
  return ranges[0] ?? null;
}

// Through every box that scrolls around it, from the innermost out.
function scrollToMark(range) {
  for (let box = range.startContainer.parentElement; box; box = box.parentElement) {
    const isPage = box === document.documentElement, mark = range.getBoundingClientRect();
    const frame = isPage ? new DOMRect(0, 0, innerWidth, innerHeight) : box.getBoundingClientRect();
    if (mark.top < frame.top || mark.bottom > frame.bottom) box.scrollTop += mark.top - frame.top - frame.height / 3;
    if (mark.left < frame.left || mark.left > frame.right - 20) box.scrollLeft += mark.left - frame.left - frame.width / 3;
    if (box === byId("episode") && !page.wantsEpisode) return; // the reader is still at the list
  }
}
