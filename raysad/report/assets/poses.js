// Names reach the page through textContent only, so they stay text.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const JOINTS = 17;
let level, chosen, replay, cursor, playing = true;

function unpack(text) {
  const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  return Array.from(new Uint16Array(bytes.buffer), (value) => (value > 65534 ? NaN : value / 65534));
}

function add(parent, tag, attributes = {}, text = "") {
  const space = tag === "svg" ? "http://www.w3.org/2000/svg" : parent.namespaceURI;
  const element = parent.appendChild(document.createElementNS(space, tag));
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return element;
}

function clock(frame) {
  const tenths = Math.round((10 * frame) / data.fps);
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

const words = (reason) => reason.replace("_", " ");

// Draws a clip's curve, and returns the function that redraws its threshold and events.
function curve(parent, number) {
  const clip = data.clips[number];
  const svg = add(parent, "svg", { class: "curve", viewBox: `0 0 ${clip.frames} 1`, preserveAspectRatio: "none" });
  const marks = add(svg, "g");
  const points = unpack(clip.scores).map((score, at) => `${at * clip.step},${(1 - score).toFixed(3)}`);
  add(svg, "polyline", { points: points.join(" ") });
  const events = () => level.events.filter((event) => event.clip === number);
  svg.onclick = (click) => {
    const box = svg.getBoundingClientRect();
    const frame = clip.first + ((click.clientX - box.left) / box.width) * clip.frames;
    const away = (event) => Math.max(event.start - frame, frame - event.end, 0);
    const [nearest] = events().sort((a, b) => away(a) - away(b));
    if (!nearest) return;
    choose(nearest);
    byId("player").scrollIntoView({ block: "nearest" });
  };
  return () => {
    marks.replaceChildren();
    for (const event of events()) {
      const width = Math.max(event.end - event.start + 1, clip.frames / 300);
      add(marks, "rect", { x: event.start - clip.first, width, height: 1, class: event === chosen ? "chosen" : "" });
    }
    add(marks, "line", { class: "threshold", x2: clip.frames, y1: 1 - level.level, y2: 1 - level.level });
  };
}

const redraws = data.clips.map((clip, number) => {
  const figure = add(byId("clips"), "figure");
  add(figure, "figcaption", {}, `${clip.name}, ${clock(clip.first)} to ${clock(clip.first + clip.frames - 1)}`);
  return curve(figure, number);
});

function showLevel() {
  level = data.levels[byId("threshold").value];
  const listed = level.count > level.events.length ? ` (the worst ${level.events.length} are listed)` : "";
  byId("flagged").textContent =
    `${level.level.toFixed(3)}: ${level.count} event(s)${listed}, ${(100 * level.flagged).toFixed(1)}% of frames`;
  byId("events").replaceChildren();
  for (const event of level.events) {
    const row = add(byId("events"), "tr", { tabindex: 0 });
    const time = `${clock(event.start)} to ${clock(event.end)}`;
    for (const text of [event.score.toFixed(2), data.clips[event.clip].name, event.track, time, words(event.reason)]) {
      add(row, "td", {}, text);
    }
    row.onclick = row.onfocus = () => choose(event);
    row.onkeydown = (key) => {
      const next = { ArrowDown: row.nextSibling, ArrowUp: row.previousSibling }[key.key];
      if (next) { key.preventDefault(); next.focus(); }
    };
  }
  choose(level.events.find((event) => event.peak === chosen?.peak) ?? level.events[0]);
}

function choose(event) {
  chosen = event;
  level.events.forEach((other, at) => byId("events").rows[at].setAttribute("aria-selected", other === event));
  redraws.forEach((redraw) => redraw());
  byId("timeline").replaceChildren();
  const stored = data.replays[event?.peak];
  replay = stored && { ...stored, scores: unpack(stored.scores), points: unpack(stored.points), own: new Set(stored.own) };
  if (event) {
    curve(byId("timeline"), event.clip)();
    cursor = add(byId("timeline").firstChild, "line", { class: "cursor", y2: 1 });
  }
  if (replay) {
    replay.first = replay.now = Math.min(...replay.frames);
    replay.last = Math.max(...replay.frames);
    byId("stage").width = Math.round(540 * replay.aspect);
    return drawFrame();
  }
  byId("stage").getContext("2d").reset();
  byId("caption").textContent = event
    ? "This page holds skeletons for the worst events only. raysad render shows any clip whole."
    : "No events at this threshold. Lower it to see what comes closest.";
}

function drawFrame() {
  const canvas = byId("stage"), pen = canvas.getContext("2d");
  pen.reset();
  pen.lineCap = "round";
  replay.frames.forEach((frame, row) => {
    if (frame !== replay.now) return;
    const own = replay.own.has(row), alarm = replay.scores[row] > level.level;
    const at = (joint) => [canvas.width, canvas.height].map((size, axis) => size * replay.points[2 * (row * JOINTS + joint) + axis]);
    for (const [from, to] of data.bones) {
      if (Number.isNaN(at(from)[0] + at(to)[0])) continue;
      const odd = own && alarm && data.regions[chosen.reason].includes(to);
      pen.strokeStyle = odd ? "#ff4d42" : own ? "#ffffff" : alarm ? "#e8a13c" : "#6b7c93";
      pen.lineWidth = odd ? 5 : own ? 3 : 2;
      pen.beginPath();
      pen.moveTo(...at(from));
      pen.lineTo(...at(to));
      pen.stroke();
    }
  });
  const clip = data.clips[chosen.clip];
  for (const end of ["x1", "x2"]) cursor.setAttribute(end, replay.now - clip.first);
  byId("caption").textContent =
    `${clip.name}, track ${chosen.track}, ${words(chosen.reason)}: frame ${replay.now}, ${clock(replay.now)}`;
}

function tick() {
  if (replay && playing) {
    replay.now = replay.now < replay.last ? replay.now + replay.step : replay.first;
    drawFrame();
  }
  setTimeout(tick, (1000 * (replay?.step ?? 2)) / data.fps);
}

byId("threshold").oninput = showLevel;
byId("pause").onclick = () => {
  playing = !playing;
  byId("pause").textContent = playing ? "Pause" : "Play";
};
showLevel();
tick();
