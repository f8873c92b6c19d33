// Everything from a run reaches the page as text nodes. No script here parses HTML.
const byId = (id) => document.getElementById(id);

function el(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter((child) => child !== null && child !== undefined && child !== false));
  return node;
}

// Draws only what has changed, as a redraw would lose a click, a selection or an open menu.
const drawnFrom = new WeakMap();
function redraw(node, facts, children) {
  const signature = JSON.stringify(facts);
  if (drawnFrom.get(node) === signature) return;
  drawnFrom.set(node, signature);
  node.replaceChildren(...children());
}

const paragraph = (text, tone = "") => el("p", `text ${tone}`, text);
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const letterOf = (run) => String.fromCharCode(65 + run);
const runBadge = (run) => el("b", `badge run${run % 6}`, letterOf(run));
const rewardText = (reward) => reward.toFixed(Math.abs(reward * 10 - Math.round(reward * 10)) < 1e-6 ? 1 : 2);
const rewardTone = (reward) => (reward === 1 ? "good" : reward === 0 ? "bad" : "warn");

function rewardLabel(row) {
  if (row.reward === null) return el("span", "number warn", row.outcome);
  return el("span", `number ${rewardTone(row.reward)}`, rewardText(row.reward));
}
