// Reads what page_data() in html.py wrote. The scripts are joined into one module, in its order.
// An "entry" is an index into a concept's listed shots, best first; a "frame" indexes `frames`.

const $ = (id) => document.getElementById(id);

/** Make an element. Children that are strings become text, never markup. */
function make(name, attributes = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = tag.startsWith("svg:")
    ? document.createElementNS("http://www.w3.org/2000/svg", tag.slice(4))
    : document.createElement(tag);
  node.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) node[key] = value;
    else if (value !== false) node.setAttribute(key, value);
  }
  node.append(...children.flat().filter(Boolean));
  return node;
}

const ARRAYS = {
  int8: Int8Array,
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  float32: Float32Array,
  float64: Float64Array,
};

function unpack({ dtype, base64 }) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new ARRAYS[dtype](bytes.buffer);
}

// Python holds a file name's bytes that are not UTF-8 as lone surrogates.
const STRAY_BYTE = /[\udc80-\udcff]/u;
const escapeName = (name) =>
  Array.from(name, (letter) =>
    STRAY_BYTE.test(letter)
      ? "%" + (letter.charCodeAt(0) & 255).toString(16)
      : encodeURIComponent(letter),
  ).join("");

class Texts {
  constructor(column) {
    Object.assign(this, column, { head: unpack(column.head), tail: unpack(column.tail) });
  }
  name(frame) {
    return this.tails[this.tail[frame]];
  }
  at(frame) {
    return this.heads[this.head[frame]] + this.name(frame);
  }
  url(frame) {
    return this.urls[this.head[frame]] + escapeName(this.name(frame));
  }
}

const data = JSON.parse($("data").textContent);
const previews = new Map(data.previews);
const frames = Object.fromEntries(
  Object.entries(data.keyframes).map(([name, column]) => [
    name,
    column.dtype ? unpack(column) : new Texts(column),
  ]),
);
const concepts = data.concepts.map((concept) => ({
  ...concept,
  keyframes: unpack(concept.keyframes),
  scores: unpack(concept.scores),
  labels: unpack(concept.labels),
  highlights: new Map(
    concept.highlights.map(([entry, map, gains]) => [entry, { map, gains: unpack(gains) }]),
  ),
}));

/** What is on show. Its first three values are kept in the address, to survive a reload. */
const state = { index: 0, view: "ranking", page: 0, filter: "all", query: "", why: false };
const shown = () => concepts[state.index];

const placeOf = (concept, entry) =>
  entry < concept.listed ? entry : concept.laterPlaces[entry - concept.listed];

/** How much of a bar a score fills. A search's scores, without a threshold, may all be tiny. */
const shareOf = (concept, entry) =>
  concept.scores[entry] / (concept.hasThreshold ? 1 : concept.scores[0]) || 0;

const OUTCOMES = {
  hits: "True positive",
  alarms: "False positive",
  misses: "Miss",
  rejections: "True negative",
};

function outcomeOf(concept, entry) {
  const detected = placeOf(concept, entry) < concept.detected;
  if (concept.labels[entry] === 1) return detected ? "hits" : "misses";
  if (concept.labels[entry] === 0) return detected ? "alarms" : "rejections";
}

const startOf = (frame) =>
  isNaN(frames.start_s[frame]) ? frames.time_s[frame] : frames.start_s[frame];
const isTimed = (frame) => !isNaN(startOf(frame));
const isPlayable = (frame) => isTimed(frame) && frames.source.at(frame) !== "";
const videoOf = (frame) => frames.source.at(frame) || frames.video.at(frame);
const nameOf = (frame) =>
  (isTimed(frame) && (frames.source.name(frame) || frames.video.name(frame))) ||
  frames.path.name(frame);

function framesOfShot(frame) {
  if (!frames.shot.at(frame)) return [frame];
  const columns = [frames.shot.tail, frames.shot.head, frames.video.tail, frames.video.head];
  const same = [];
  for (let other = 0; other < frames.shot.tail.length; other++) {
    if (columns.every((codes) => codes[other] === codes[frame])) same.push(other);
  }
  return same;
}

const count = (number) => number.toLocaleString("en");
const confidence = (score) =>
  isNaN(score) ? "–" : score > 0 && score < 0.001 ? score.toExponential(1) : score.toFixed(3);

function clock(seconds, digits = 0) {
  const time = new Date(Math.round(seconds * 1000)).toISOString();
  const minutes =
    seconds < 3600 ? +time.slice(14, 16) : `${Math.floor(seconds / 3600)}:${time.slice(14, 16)}`;
  return `${minutes}:${time.slice(17, digits ? 20 + digits : 19)}`;
}

function span(frame) {
  const end = frames.end_s[frame];
  return clock(startOf(frame), 1) + (isNaN(end) ? "" : ` – ${clock(end, 1)}`);
}
