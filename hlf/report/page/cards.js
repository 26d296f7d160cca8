// Grids of shots, the cursor that the keys move over them, and pages.

let cursor = 0;
const cards = () => [...$("view").querySelectorAll(".card")];

function card(entry, open) {
  const concept = shown();
  const frame = concept.keyframes[entry];
  const place = placeOf(concept, entry);
  const outcome = outcomeOf(concept, entry);
  const score = concept.scores[entry];
  const look = make(
    "button.look",
    { onclick: open, title: frames.path.at(frame) },
    state.why ? explained(entry) : picture(frame),
    make("span.rank", {}, count(place + 1)),
    outcome && outcome !== "rejections" && make(`span.outcome.${outcome}`, {}, OUTCOMES[outcome]),
    isTimed(frame) && make("span.time", {}, (isPlayable(frame) ? "▶\ufe0e " : "") + span(frame)),
  );
  const node = make(
    "article.card",
    { onpointerdown: () => moveCursor(cards().indexOf(node), false) },
    look,
    make("span.meter", {}, make("i", { style: `width: ${100 * shareOf(concept, entry)}%` })),
    make(
      "footer",
      {},
      make("b", {}, confidence(score)),
      markButtons(frame),
      make("span.name", {}, nameOf(frame)),
    ),
  );
  node.addEventListener("focusin", () => moveCursor(cards().indexOf(node), false));
  node.classList.toggle("below", concept.hasThreshold && place >= concept.detected);
  return node;
}

function moveCursor(position, focus = true) {
  const all = cards();
  cursor = Math.max(0, Math.min(all.length - 1, position));
  all.forEach((node, index) => node.classList.toggle("cursor", index === cursor));
  if (!focus || !all.length) return;
  all[cursor].firstChild.focus({ preventScroll: true });
  all[cursor].scrollIntoView({ block: "nearest" });
}

/** Move by `step` cards, on to the next or previous page where there is one. */
function stepCursor(step) {
  const target = cursor + step;
  const turn = target < 0 ? -1 : target >= cards().length ? 1 : 0;
  if (turn && $("view").querySelector(`.pager button[value="${turn}"]:enabled`)) {
    show({ page: state.page + turn });
    moveCursor(turn > 0 ? 0 : Infinity);
  } else moveCursor(target);
}

function cardsPerRow() {
  const grid = cards()[cursor]?.parentNode;
  return grid ? getComputedStyle(grid).gridTemplateColumns.split(" ").length : 1;
}

/** The current page of `all`, and the controls that turn it. */
function paged(all, size) {
  const pages = Math.max(1, Math.ceil(all.length / size));
  state.page = Math.max(0, Math.min(pages - 1, state.page));
  const go = (page) => {
    show({ page });
    scrollTo(0, 0);
  };
  const turn = (step, text, disabled) =>
    make("button.button", { value: step, disabled, onclick: () => go(state.page + step) }, text);
  const number = make("input", {
    type: "number",
    min: 1,
    max: pages,
    value: state.page + 1,
    "aria-label": "Page",
  });
  number.onchange = () => {
    number.onchange = null; // its removal from the page would fire this again
    go(Math.trunc(number.value) - 1);
  };
  const pager = make(
    "nav.pager",
    { hidden: pages === 1, "aria-label": "Pages" },
    turn(-1, "← Previous", state.page === 0),
    make("span", {}, number, ` of ${count(pages)}`),
    turn(1, "Next →", state.page === pages - 1),
  );
  return { items: all.slice(state.page * size, (state.page + 1) * size), pager };
}
