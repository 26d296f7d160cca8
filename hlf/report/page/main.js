// Switches between concepts and views, and takes the keys.

const VIEWS = new Map([
  ["ranking", { name: "Ranking", draw: rankingView, applies: () => true }],
  ["accuracy", { name: "Accuracy", draw: accuracyView, applies: () => shown().judged }],
  ["timeline", { name: "Timeline", draw: timelineView, applies: () => hasTimes }],
  ["thesaurus", { name: "Thesaurus", draw: thesaurusView, applies: () => data.regionTypes.length }],
]);
const conceptButtons = $("concepts").querySelectorAll("button");

function show(changes) {
  Object.assign(state, changes);
  if (["index", "view", "filter", "query"].some((key) => key in changes)) matches = null;
  if (!concepts[state.index]) state.index = 0;
  if (!VIEWS.get(state.view)?.applies()) state.view = "ranking";

  conceptButtons.forEach((button, index) =>
    button.setAttribute("aria-current", index === state.index),
  );
  document
    .querySelectorAll(".summary")
    .forEach((summary, index) => (summary.hidden = index !== state.index));
  for (const tab of $("views").children) {
    tab.hidden = !VIEWS.get(tab.value).applies();
    tab.setAttribute("aria-current", tab.value === state.view);
  }
  $("view").replaceChildren(...VIEWS.get(state.view).draw());
  $("why").hidden = !shown().highlights.size || !cards().length;
  $("why").firstChild.checked = state.why;
  moveCursor("why" in changes ? cursor : 0, false);
  paintMarks();
  history.replaceState(null, "", `#${state.index + 1}/${state.view}/${state.page + 1}`);
}

function showAddress() {
  const [index, view, page] = location.hash.slice(1).split("/");
  show({ index: index - 1, view, page: parseInt(page) - 1 || 0 });
}

function markAndGoOn(vote) {
  const open = $("viewer").open;
  const votes = (open ? $("details") : cards()[cursor])?.querySelector(".votes");
  if (!votes) return;
  setMark(+votes.dataset.frame, vote);
  if (vote !== undefined) (open ? stepViewer : stepCursor)(1);
}

const stepConcept = (step) =>
  show({ index: (state.index + step + concepts.length) % concepts.length, page: 0 });
const MARK_KEYS = {
  y: () => markAndGoOn(1),
  n: () => markAndGoOn(0),
  u: () => markAndGoOn(undefined),
};
const VIEWER_KEYS = {
  ...MARK_KEYS,
  arrowleft: () => stepViewer(-1),
  arrowright: () => stepViewer(1),
};
const PAGE_KEYS = { "[": () => stepConcept(-1), "]": () => stepConcept(1) };
const GRID_KEYS = {
  ...MARK_KEYS,
  ...PAGE_KEYS,
  arrowleft: () => stepCursor(-1),
  arrowright: () => stepCursor(1),
  arrowup: () => stepCursor(-cardsPerRow()),
  arrowdown: () => stepCursor(cardsPerRow()),
  enter: () => cards()[cursor].firstChild.click(),
  w: () => show({ why: !state.why }),
};

function onKey(event) {
  const key = event.key.toLowerCase();
  if (event.ctrlKey || event.metaKey || event.altKey || $("marks").open) return;
  if (
    event.target.matches("input:not([type=checkbox])") ||
    (key === "enter" && event.target !== document.body)
  )
    return;
  const action = ($("viewer").open ? VIEWER_KEYS : cards().length ? GRID_KEYS : PAGE_KEYS)[key];
  if (!action) return;
  event.preventDefault();
  action();
}

for (const [view, { name }] of VIEWS)
  $("views").append(make("button", { value: view, onclick: () => show({ view, page: 0 }) }, name));
conceptButtons.forEach((button, index) => (button.onclick = () => show({ index, page: 0 })));
$("why").onchange = (event) => show({ why: event.target.checked });
for (const dialog of document.querySelectorAll("dialog")) {
  dialog.onmousedown = ({ clientX, clientY }) => {
    const box = dialog.getBoundingClientRect();
    if (clientX < box.left || clientX > box.right || clientY < box.top || clientY > box.bottom)
      dialog.close();
  };
}
if (concepts.length) {
  addEventListener("keydown", onKey, true);
  addEventListener("hashchange", showAddress);
  loadMarks();
  showAddress();
  fitTiles();
}
