// Where rows, episodes and search results come from: the server, or the exported file itself.
const searchable = (text) => text.toLowerCase().replace(/\s+/g, " ").replaceAll("ς", "σ").trim();

function serverSource() {
  let edition = "";
  async function ask(path, question) {
    const reply = await fetch(path, { method: "POST", body: JSON.stringify({ edition, ...question }) }).catch(() => {
      throw new Error("the server has stopped. Start `bird-interact view` again on this port, and the page goes on");
    });
    if (reply.status === 409) location.reload(); // it serves something else now, and the address keeps our place
    const body = await reply.json().catch(() => ({ error: "another program answers on this port" }));
    if (body.error) throw new Error(body.error);
    return body;
  }
  return {
    isLive: true,
    async news(starts) {
      const news = await ask("rows", { starts });
      edition = news.edition;
      return news;
    },
    search: (terms, starts) => ask("search", { terms, starts }),
    steps: (row) => ask("episode", { run: row.run, number: row.number }),
  };
}

function exportSource() {
  const embedded = (id) => JSON.parse(byId(id).textContent);
  const index = embedded("index"), texts = embedded("texts");
  let searched;
  return {
    isLive: false,
    news: async () => index,
    async search(terms) {
      searched ??= texts.map(searchable);
      const holds = terms.map((term) => searched.map((text) => text.includes(term)));
      const matches = (row) => holds.every((byText) => row.texts.some((text) => byText[text]));
      return index.runs.map(({ rows }) => rows.filter(matches).map((row) => row.number));
    },
    async steps(row) {
      const steps = embedded(`episode-${row.run}-${row.number}`);
      for (const step of steps) for (const block of step.blocks) block[1] = texts[block[1]];
      return steps;
    },
  };
}

const source = byId("index") ? exportSource() : serverSource();
