// Yes and no marks: kept in the browser under this page's path, and saved as a label table.
// Each holds its whole row, so it outlives a rerun that no longer lists its keyframe.

const STORE = "hlf marks " + location.pathname;
const FIXED = ["path", "video", "shot", "start_s", "end_s", "picked"];
const RESERVED = [...FIXED, "split", "concept", "concepts", "tag", "tags"]; // see data/header.py
let marked = new Map(); // file -> { cells, votes: concept -> 1 or 0 }
let renamed = new Map(); // concept -> column

function loadMarks() {
  try {
    const kept = JSON.parse(localStorage.getItem(STORE)) ?? { rows: [], renamed: [] };
    marked = new Map(
      kept.rows.map(([cells, votes]) => [cells[0], { cells, votes: new Map(votes) }]),
    );
    renamed = new Map(kept.renamed);
  } catch {
    $("not-kept").hidden = false;
  }
  paintMarks();
}

function keepMarks() {
  const rows = Array.from(marked.values(), ({ cells, votes }) => [cells, [...votes]]);
  try {
    localStorage.setItem(STORE, JSON.stringify({ rows, renamed: [...renamed] }));
  } catch {
    $("not-kept").hidden = false;
  }
  paintMarks();
}

const markOf = (frame) => marked.get(frames.file.at(frame))?.votes.get(shown().markAs);

/** `vote` is 1, 0, or undefined to take the mark back. */
function setMark(frame, vote) {
  const file = frames.file.at(frame);
  const times = [frames.start_s[frame], frames.end_s[frame]].map((time) =>
    isNaN(time) ? "" : time,
  );
  const votes = marked.get(file)?.votes ?? new Map();
  if (vote === undefined) votes.delete(shown().markAs);
  else votes.set(shown().markAs, vote);
  if (votes.size)
    marked.set(file, { cells: [file, videoOf(frame), frames.shot.at(frame), ...times, 1], votes });
  else marked.delete(file);
  keepMarks();
}

function markButtons(frame) {
  const button = (vote, kind, text) =>
    make(
      `button.${kind}`,
      { value: vote, onclick: () => setMark(frame, markOf(frame) === vote ? undefined : vote) },
      text,
    );
  return make("div.votes", { "data-frame": frame }, button(1, "yes", "Yes"), button(0, "no", "No"));
}

function paintMarks() {
  for (const button of document.querySelectorAll(".votes button")) {
    button.setAttribute("aria-pressed", markOf(+button.parentNode.dataset.frame) === +button.value);
  }
  $("mark-count").textContent = count(marked.size);
  $("open-marks").classList.toggle("primary", marked.size > 0);
}

function columnOf(concept) {
  const column = renamed.get(concept) || concept;
  return RESERVED.includes(column.trim().toLowerCase()) ? `${column} (concept)` : column;
}

const markedConcepts = () =>
  new Set([...marked.values()].flatMap(({ votes }) => [...votes.keys()]));

/** As hlf.files.write_csv: guarded against formulas, stray bytes spelled out, quoted if need be. */
function csvCell(cell) {
  if (typeof cell !== "string") return cell ?? "";
  const text = (/^'*[=+\-@\t\r]/.test(cell) ? "'" + cell : cell).replace(
    new RegExp(STRAY_BYTE, "gu"),
    (byte) => "\\u" + byte.charCodeAt(0).toString(16),
  );
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function saveMarks() {
  const columns = [...new Set([...markedConcepts()].map(columnOf))];
  const rows = Array.from(marked.values(), ({ cells, votes }) => {
    const byColumn = new Map(Array.from(votes, ([concept, vote]) => [columnOf(concept), vote]));
    return [...cells, ...columns.map((column) => byColumn.get(column))];
  });
  const lines = [[...FIXED, ...columns], ...rows].map((row) => row.map(csvCell).join(",") + "\n");
  make("a", {
    href: URL.createObjectURL(new Blob(lines, { type: "text/csv" })),
    download: "marks.csv",
  }).click();
}

function showMarks() {
  const tally = (concept, vote) =>
    count([...marked.values()].filter(({ votes }) => votes.get(concept) === vote).length);
  const row = (concept) => {
    const input = make("input", {
      value: columnOf(concept),
      "aria-label": `Column for ${concept}`,
    });
    input.oninput = () => {
      renamed.set(concept, input.value.trim());
      keepMarks();
    };
    input.onchange = () => (input.value = columnOf(concept));
    return make(
      "tr",
      {},
      make("td", {}, input),
      make("td", {}, tally(concept, 1)),
      make("td", {}, tally(concept, 0)),
    );
  };
  $("columns").replaceChildren(...[...markedConcepts().add(shown().markAs)].map(row));
  $("mark-summary").textContent = marked.size
    ? "Each column becomes a concept. You can rename it here."
    : "Nothing is marked yet. Press Y or N on a keyframe, or use its buttons.";
  $("save").disabled = $("clear").disabled = !marked.size;
  if (!$("marks").open) $("marks").showModal();
}

$("open-marks").onclick = showMarks;
$("save").onclick = saveMarks;
$("clear").onclick = () => {
  if (!confirm("Clear all the marks on this page?")) return;
  marked.clear();
  keepMarks();
  showMarks();
};
addEventListener("storage", loadMarks); // another tab of this page
addEventListener(
  "beforeunload",
  (event) => marked.size && !$("not-kept").hidden && event.preventDefault(),
);
