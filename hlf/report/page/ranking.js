// The ranked keyframes of a concept, with filters.

const PLURALS = { hits: "True positives", alarms: "False positives", misses: "Misses" };
const WHY =
  "Regions that raised the score stay bright, and the strongest are outlined. " +
  "Only the top of the ranking has this overlay.";

function filtersOf(concept) {
  const filters = new Map([["all", ["All", () => true]]]);
  if (concept.judged) {
    for (const [kind, name] of Object.entries(PLURALS))
      filters.set(kind, [name, (entry) => outcomeOf(concept, entry) === kind]);
  } else if (concept.hasThreshold) {
    filters.set("found", ["Found", (entry) => entry < concept.detected]);
  }
  filters.set("unmarked", ["Unmarked", (entry) => markOf(concept.keyframes[entry]) === undefined]);
  filters.set("marked", ["Marked", (entry) => markOf(concept.keyframes[entry]) !== undefined]);
  return filters;
}

// Kept while pages turn: marking under "Unmarked" would otherwise shift shots on to pages passed.
let matches = null;

function matching(concept, passes) {
  const query = state.query.trim().normalize().toLowerCase();
  const named = (frame) =>
    `${frames.path.at(frame)}\n${nameOf(frame)}`.normalize().toLowerCase().includes(query);
  const entries = [];
  for (let entry = 0; entry < concept.listed; entry++) {
    if (passes(entry) && (!query || named(concept.keyframes[entry]))) entries.push(entry);
  }
  return entries;
}

const finder = make("input", {
  type: "search",
  placeholder: "Filter by file name",
  "aria-label": "Filter by file name",
});
finder.oninput = (event) => {
  if (event.isComposing) return;
  show({ query: finder.value, page: 0 });
  finder.focus();
};

function rankingView() {
  const concept = shown();
  const filters = filtersOf(concept);
  if (!filters.has(state.filter)) state.filter = "all";
  const entries = (matches ??= matching(concept, filters.get(state.filter)[1]));
  const { items, pager } = paged(entries, data.page);
  const chip = ([filter, [name]]) => {
    const onclick = () => show({ filter, page: 0 });
    const size = filter === state.filter && make("span.count", {}, count(entries.length));
    return make("button", { "aria-pressed": String(filter === state.filter), onclick }, name, size);
  };
  const follow = (position) => {
    const page = Math.floor(position / data.page);
    if (page !== state.page) show({ page });
    moveCursor(position % data.page);
  };
  const grid = items.map((entry, index) =>
    card(entry, () => openViewer(entries, state.page * data.page + index, follow)),
  );
  const key = (letter, text) => [make("kbd", {}, letter), text];
  return [
    make(
      "div.tools",
      {},
      make("div.chips", {}, [...filters].map(chip)),
      make("p.keys", {}, key("Y", "yes"), key("N", "no"), key("U", "unmark"), key("Enter", "open")),
      finder,
    ),
    state.why && concept.highlights.size ? make("p.hint.why", {}, WHY) : "",
    grid.length ? make("div.grid", {}, grid) : make("p.empty", {}, "Nothing here."),
    pager,
  ];
}
