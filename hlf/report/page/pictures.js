// Keyframes, the overlay of regions that raised a score, and the thesaurus.

const VEIL = [8, 10, 20];
const VEIL_OPACITY = 0.68;
const OUTLINE = [255, 200, 60];
const embedded = (picture, format) => `data:image/${format};base64,${data.pictures[picture]}`;
const loaded = (src) =>
  new Promise((resolve, reject) =>
    make("img", { onload: (event) => resolve(event.target), onerror: reject, src }),
  );

function picture(frame) {
  const src = previews.has(frame) ? embedded(previews.get(frame), "jpeg") : frames.file.url(frame);
  const onerror = (event) => event.target.replaceWith(make("span.missing", {}, "No preview"));
  return make(
    "span.picture",
    {},
    make("img", { loading: "lazy", decoding: "async", alt: nameOf(frame), onerror, src }),
  );
}

/** Give tiles the shape of a typical keyframe, so that few have bars. */
async function fitTiles() {
  const some = [...previews.values()]
    .slice(0, 15)
    .map((preview) => loaded(embedded(preview, "jpeg")));
  const images = (await Promise.allSettled(some)).filter(({ value }) => value);
  const shapes = images.map(({ value }) => value.width / value.height).sort((a, b) => a - b);
  if (shapes.length)
    document.body.style.setProperty(
      "--shape",
      Math.min(2, Math.max(0.75, shapes[shapes.length >> 1])),
    );
}

function pixelsOf(source, width = source.width, height = source.height) {
  const context = make("canvas", { width, height }).getContext("2d", { willReadFrequently: true });
  context.drawImage(source, 0, 0, width, height);
  return context.getImageData(0, 0, width, height);
}

function canvasOf(pixels, canvas = make("canvas")) {
  Object.assign(canvas, { width: pixels.width, height: pixels.height })
    .getContext("2d")
    .putImageData(pixels, 0, 0);
  return canvas;
}

/** Paint a veil that lifts where `strengthOf(label)` nears 1, with a line round the strong regions. */
function paintVeil(canvas, map, strengthOf, width, height) {
  const small = pixelsOf(map);
  for (let i = 0; i < small.data.length; i += 4) {
    const strength = strengthOf(small.data[i]);
    small.data[i] = 255 * strength;
    small.data[i + 1] = strength >= 0.5 ? 255 : 0;
  }
  const veil = pixelsOf(canvasOf(small), width, height);
  const smooth = veil.data.slice();
  const row = 4 * width;
  for (let i = 0; i < smooth.length; i += 4) {
    const x = i % row;
    const around =
      smooth[x >= 8 ? i - 7 : i + 1] +
      smooth[x < row - 8 ? i + 9 : i + 1] +
      (smooth[i + 1 - 2 * row] ?? smooth[i + 1]) +
      (smooth[i + 1 + 2 * row] ?? smooth[i + 1]);
    const line = Math.min(1, Math.max(0, 2.2 - Math.abs(around - 510) / 170));
    const dark = VEIL_OPACITY * (1 - smooth[i] / 255) * (1 - line);
    for (let c = 0; c < 3; c++)
      veil.data[i + c] = (OUTLINE[c] * line + VEIL[c] * dark) / (line + dark);
    veil.data[i + 3] = 255 * (line + dark);
  }
  canvasOf(veil, canvas);
}

const largestGain = ({ gains }) => gains.reduce((most, gain) => (gain > most ? gain : most), 0);

/** The veil for an embedded preview and its region map, `side` pixels along its longer side. */
function overlay(preview, regions, strengthOf, side) {
  const canvas = make("canvas.overlay");
  const sources = [embedded(preview, "jpeg"), embedded(regions, "png")];
  Promise.all(sources.map(loaded)).then(([{ width, height }, map]) => {
    const scale = side / Math.max(width, height);
    paintVeil(canvas, map, strengthOf, Math.ceil(width * scale), Math.ceil(height * scale));
  });
  return canvas;
}

function gainsOverlay(frame, highlight) {
  const most = largestGain(highlight);
  const strengthOf = (label) => (highlight.gains[label] > 0 ? highlight.gains[label] / most : 0);
  return overlay(previews.get(frame), highlight.map, strengthOf, 400);
}

/** The keyframe of an entry, under its overlay if it has one. */
function explained(entry) {
  const frame = shown().keyframes[entry];
  const highlight = previews.has(frame) && shown().highlights.get(entry);
  const tile = picture(frame);
  if (highlight) tile.append(gainsOverlay(frame, highlight));
  return tile;
}

function regionTile(type) {
  const image = make("img", { alt: type.name, src: embedded(type.preview, "jpeg") });
  const tile = make("span.picture", {}, image, overlay(type.preview, type.map, Number, 260));
  const caption = make(
    "figcaption",
    {},
    make("b", {}, type.name),
    make("span", {}, type.path.split("/").pop()),
  );
  return make("figure", { title: type.path }, tile, caption);
}

function thesaurusView() {
  const { items, pager } = paged(data.regionTypes, 2 * data.page);
  const about =
    `The ${count(data.regionTypes.length)} region types that keyframes are compared with, ` +
    `each cut out of a training keyframe.`;
  return [make("p.hint", {}, about), make("div.thesaurus", {}, items.map(regionTile)), pager];
}
