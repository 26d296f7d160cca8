// One shot at full size: plays it, or shows its keyframes where the browser can't.

const player = $("player");
let viewing = null; // { entries, position, onclose }
let stopAt = Infinity;
let firstFrameAt = null; // shots count from the first frame, whose timestamp need not be 0

function openViewer(entries, position, onclose) {
  viewing = { entries, position, onclose };
  if (!$("viewer").open) $("viewer").showModal();
  const concept = shown();
  const entry = entries[position];
  const frame = concept.keyframes[entry];
  $("previous").disabled = position === 0;
  $("next").disabled = position === entries.length - 1;
  $("details").replaceChildren(...details(concept, entry, frame));
  paintMarks();

  const highlight = previews.has(frame) && concept.highlights.get(entry);
  $("reason").hidden = !highlight;
  if (highlight) {
    const gain = largestGain(highlight);
    const text = gain
      ? "The brighter a region, the more it raised the score. " +
        `Without the brightest, the confidence falls by ${confidence(gain)}.`
      : "No single region raised the score.";
    $("reason").lastChild.replaceChildren(explained(entry), make("p.hint", {}, text));
  }

  const others = framesOfShot(frame);
  const thumbnail = (other) =>
    make(
      "button",
      { "aria-label": "Show keyframe", onclick: () => showStill(other) },
      picture(other),
    );
  $("strip").replaceChildren(...(others.length > 1 ? others.map(thumbnail) : []));
  $("unplayable").hidden = true;
  if (!isPlayable(frame)) return showStill(frame);
  showPreview(frame);
  play(frame);
}

function details(concept, entry, frame) {
  const facts = [
    ["Rank", count(placeOf(concept, entry) + 1)],
    ["Label", OUTCOMES[outcomeOf(concept, entry)]],
    ["Time", isTimed(frame) && span(frame)],
    ["Shot", frames.shot.at(frame)],
    ["File", frames.path.at(frame)],
  ].filter(([, value]) => value);
  const replay =
    isPlayable(frame) &&
    make("button.button", { id: "replay", onclick: () => play(frame) }, "Play again");
  return [
    make("h2", {}, nameOf(frame)),
    make("p.score", {}, make("b", {}, confidence(concept.scores[entry])), concept.markAs),
    make(
      "dl",
      {},
      facts.flatMap(([name, value]) => [make("dt", {}, name), make("dd", {}, value)]),
    ),
    make("div.actions", {}, markButtons(frame), replay),
  ];
}

function showPreview(frame) {
  player.pause();
  player.onloadeddata = player.onseeked = player.onerror = null;
  player.hidden = true;
  const tile = picture(frame);
  $("stage").replaceChildren(tile);
  return tile;
}

function showStill(frame) {
  const tile = showPreview(frame);
  if (!previews.has(frame)) return;
  const full = make("img", { alt: nameOf(frame), src: frames.file.url(frame) });
  full.onload = () => tile.replaceChildren(full);
}

function play(frame) {
  const fail = () => {
    showStill(frame);
    $("unplayable").hidden = false;
    $("replay").hidden = true;
  };
  const start = () => {
    if (!player.videoWidth) return fail(); // the browser knows only the sound's codec
    stopAt = firstFrameAt + frames.end_s[frame];
    player.onseeked = () => {
      player.onseeked = null;
      player.hidden = false;
      player.play().catch(() => {}); // overtaken by the next shot, or left to the play button
    };
    player.currentTime = firstFrameAt + startOf(frame) + 0.001; // rounding must not reach the shot before
  };
  player.onerror = fail;
  player.onloadeddata = start;
  if (player.getAttribute("src") !== frames.source.url(frame)) {
    firstFrameAt = null;
    player.src = frames.source.url(frame);
  } else if (player.error) fail();
  else if (firstFrameAt !== null) start();
}

/** Pause on the shot's last frame, once: the play button then goes on into the video. */
function stopAtEnd() {
  const running = (!player.paused || player.ended) && !player.seeking;
  if (!running || !(player.currentTime >= stopAt - 0.02)) return;
  player.pause();
  if (player.currentTime < stopAt + 1) player.currentTime = stopAt - 0.01;
  stopAt = Infinity;
}

function watchPlayer() {
  stopAtEnd();
  if (!player.paused) requestAnimationFrame(watchPlayer);
}

function stepViewer(step) {
  const { entries, position, onclose } = viewing;
  if (position + step in entries) openViewer(entries, position + step, onclose);
}

player.addEventListener("loadeddata", () => (firstFrameAt = player.currentTime));
player.onplay = watchPlayer;
player.ontimeupdate = stopAtEnd; // a hidden tab gets no animation frames
$("previous").onclick = () => stepViewer(-1);
$("next").onclick = () => stepViewer(1);
$("viewer").onclose = () => {
  if ($("viewer").open) return; // opened again before this event came
  player.pause();
  player.onloadeddata = player.onseeked = null;
  viewing.onclose?.(viewing.position);
};
