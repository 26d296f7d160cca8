// What the labels say: the precision-recall curve, the channels, and the starkest cases.

const cutOf = (concept) => (concept.hasThreshold ? "At the threshold" : "At break-even");

function curveChart(concept) {
  const [left, right, top, bottom] = [44, 468, 10, 226];
  const x = (recall) => left + recall * (right - left);
  const y = (precision) => bottom - precision * (bottom - top);
  const text = (at, baseline, anchor, words, more = {}) =>
    make("svg:text", { x: at, y: baseline, "text-anchor": anchor, ...more }, words);
  const grid = [0, 0.25, 0.5, 0.75, 1].flatMap((tick) => [
    make("svg:path.rule", { d: `M${left},${y(tick)}H${right}` }),
    text(left - 7, y(tick) + 4, "end", String(tick)),
    text(x(tick), bottom + 17, "middle", String(tick)),
  ]);
  // Each precision holds back to the recall before it, so the area under the line is the AP.
  const steps = concept.curve
    .map(([recall, precision]) => `V${y(precision)}H${x(recall)}`)
    .join("");
  const dot = make("svg:circle", { r: 5 });
  const reading = make("p.hint");
  const point = (recall, precision, where) => {
    dot.setAttribute("cx", x(recall));
    dot.setAttribute("cy", y(precision));
    reading.textContent = `${where}: precision ${precision.toFixed(3)}, recall ${recall.toFixed(3)}`;
  };
  const { hits, alarms, misses } = concept.counts;
  const rest = () => point(hits / (hits + misses), hits / (hits + alarms) || 0, cutOf(concept));
  const chart = make(
    "svg:svg.curve",
    {
      viewBox: "0 0 480 262",
      role: "img",
      "aria-label": "Precision against recall",
      onpointerleave: rest,
    },
    grid,
    text(x(0.5), 260, "middle", "Recall"),
    text(-y(0.5), 9, "middle", "Precision", { transform: "rotate(-90)" }),
    make("svg:path.area", { d: `M${left},${bottom}${steps}V${bottom}Z` }),
    make("svg:path.line", { d: `M${left},${y(concept.curve[0][1])}${steps}` }),
    dot,
  );
  chart.onpointermove = (event) => {
    const at = new DOMPoint(event.clientX, event.clientY).matrixTransform(
      chart.getScreenCTM().inverse(),
    ).x;
    const [recall, precision, score] =
      concept.curve.find(([reached]) => x(reached) >= at) ?? concept.curve.at(-1);
    point(recall, precision, `At confidence ${confidence(score)}`);
  };
  rest();
  return [chart, reading];
}

function decisionsPanel(concept) {
  const counts = { ...concept.counts, rejections: concept.absent - concept.counts.alarms };
  const cell = (kind) =>
    make(`p.${kind}`, {}, make("b", {}, count(counts[kind])), PLURALS[kind] ?? "True negatives");
  const matrix = make("div.matrix", {}, ["hits", "alarms", "misses", "rejections"].map(cell));
  return make("section.panel.decisions", {}, make("h3", {}, cutOf(concept)), matrix);
}

const ABOUT = {
  hits: "present, with the highest confidence",
  alarms: "absent, with the highest confidence",
  misses: "present, with the lowest confidence",
};

function accuracyView() {
  const concept = shown();
  const channels = document.querySelectorAll(".summary")[state.index].querySelector("template");
  const curve = concept.curve.length
    ? curveChart(concept)
    : make("p.empty", {}, "Nothing is labelled present, so there is no curve.");
  const all = Object.keys(PLURALS).flatMap((kind) => concept.examples[kind]);
  const cases = Object.entries(PLURALS).flatMap(([kind, name]) => {
    const grid = concept.examples[kind].map((entry) =>
      card(entry, () => openViewer(all, all.indexOf(entry), moveCursor)),
    );
    return [
      make(
        "h3.cases",
        {},
        name,
        make("span.count", {}, count(concept.counts[kind])),
        make("small", {}, ABOUT[kind]),
      ),
      grid.length ? make("div.grid.examples", {}, grid) : make("p.hint", {}, "None."),
    ];
  });
  return [
    make(
      "div.panels",
      {},
      make("section.panel", {}, make("h3", {}, "Precision and recall"), curve),
      channels
        ? make("section.panel", {}, make("h3", {}, "Channels"), channels.content.cloneNode(true))
        : decisionsPanel(concept),
    ),
    ...cases,
  ];
}
