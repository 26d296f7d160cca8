// Each video as a strip of its shots, as high as their confidence.

const VIDEOS_PER_PAGE = 12;
const hasTimes = frames.length_s.some((length) => length > 0);

/** The entries of each video, best first; videos come in the order of their best shots. */
function entriesByVideo(concept) {
  const videos = new Map();
  for (let entry = 0; entry < concept.listed; entry++) {
    const frame = concept.keyframes[entry];
    if (!isTimed(frame)) continue;
    const video = videoOf(frame);
    if (!videos.has(video)) videos.set(video, []);
    videos.get(video).push(entry);
  }
  return [...videos.values()];
}

function timeline(entries) {
  const concept = shown();
  const best = concept.keyframes[entries[0]];
  const begins = (entry) => startOf(concept.keyframes[entry]);
  const length = Math.max(frames.length_s[best], 0.001);
  const inTime = entries.toSorted((a, b) => begins(a) - begins(b));

  const paths = { found: "", rest: "", present: "" };
  for (const entry of inTime) {
    const x = (1000 * begins(entry)) / length;
    const wide = (1000 * frames.end_s[concept.keyframes[entry]]) / length - x || 0;
    const width = Math.max(1.5, wide > 5 ? wide - 1.5 : wide);
    const height = Math.max(1.5, 52 * shareOf(concept, entry));
    paths[entry < concept.detected || !concept.hasThreshold ? "found" : "rest"] +=
      `M${x},52h${width}v${-height}h${-width}z`;
    if (concept.labels[entry] === 1) paths.present += `M${x},55h${width}v4h${-width}z`;
  }
  const strip = make(
    "svg:svg",
    {
      viewBox: "0 0 1000 59",
      preserveAspectRatio: "none",
      role: "img",
      "aria-label": `Confidence through ${nameOf(best)}`,
    },
    ["rest", "found", "present"].map((kind) => make(`svg:path.${kind}`, { d: paths[kind] })),
  );
  const tip = make("div.tip", { hidden: true });
  const shareAt = (event) =>
    (event.clientX - strip.getBoundingClientRect().left) / strip.getBoundingClientRect().width;
  const positionAt = (event) =>
    Math.max(
      0,
      inTime.findLastIndex((entry) => begins(entry) <= shareAt(event) * length),
    );
  strip.onclick = (event) => openViewer(inTime, positionAt(event));
  strip.onpointerleave = () => (tip.hidden = true);
  strip.onpointermove = (event) => {
    const entry = inTime[positionAt(event)];
    const frame = concept.keyframes[entry];
    if (tip.entry !== entry)
      tip.replaceChildren(
        picture(frame),
        make("p", {}, make("b", {}, confidence(concept.scores[entry])), span(frame)),
      );
    Object.assign(tip, { entry, hidden: false }).style.left =
      `clamp(90px, ${100 * shareAt(event)}%, 100% - 90px)`;
  };

  const found = concept.hasThreshold
    ? ` · ${count(entries.filter((entry) => entry < concept.detected).length)} found`
    : "";
  const ticks = [0, 0.25, 0.5, 0.75, 1].map((share) =>
    make("span", {}, clock(share * length, length < 20 ? 1 : 0)),
  );
  return make(
    "section.video.panel",
    {},
    make(
      "button.look",
      { title: "The best shot", onclick: () => openViewer(inTime, inTime.indexOf(entries[0])) },
      picture(best),
    ),
    make(
      "h3",
      { title: videoOf(best) },
      make("span.name", {}, nameOf(best)),
      make("small", {}, `best ${confidence(concept.scores[entries[0]])}${found}`),
    ),
    make("div.track", {}, strip, make("div.ticks", {}, ticks), tip),
  );
}

function timelineView() {
  const concept = shown();
  const { items, pager } = paged(entriesByVideo(concept), VIDEOS_PER_PAGE);
  const swatch = (kind, text) => make("span", {}, make(`i.${kind}`), text);
  const legend = [
    concept.hasThreshold && [swatch("found", "found"), swatch("rest", "below the threshold")],
    concept.judged && swatch("present", "labelled present"),
  ];
  return [
    make(
      "p.hint.legend",
      {},
      "A bar is a shot, as high as its confidence. Click one to see it.",
      ...legend,
    ),
    ...items.map(timeline),
    pager,
  ];
}
