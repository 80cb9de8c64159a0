"use strict";
const PAGE_SIZE = 50;
const element = (id) => document.getElementById(id);
const { title, hits, evaluation, threshold: firstThreshold } = JSON.parse(element("data").textContent);
const decoder = new OfflineAudioContext(1, 1, 8000);
let speaker, playing;
let threshold = firstThreshold, shown = [], current = 0;

// A hit whose score is null is an occurrence that the search never proposed.
const isAccepted = (hit) => hit.score !== null && hit.score >= threshold;
const keyOf = (hit) => ["kws", hit.recording, hit.channel, hit.keyword, hit.start].join("\t");
const compareText = (a, b) => (a < b ? -1 : a > b ? 1 : 0);
const byScore = (a, b) => (b.score ?? -1e9) - (a.score ?? -1e9);
const ORDERS = {
  keyword: (a, b) => compareText(a.keyword, b.keyword) || byScore(a, b),
  score: byScore,
  time: (a, b) => compareText(a.recording, b.recording) || a.start - b.start,
};
const FILTERS = {
  all: () => true,
  accepted: isAccepted,
  rejected: (hit) => !isAccepted(hit),
  unmarked: (hit) => !hit.mark && hit.score !== null,
  falseAlarms: (hit) => isAccepted(hit) && hit.right === false,
  misses: (hit) => !isAccepted(hit) && hit.right === true,
};

// Marks survive a reload where the browser lets a local file use storage.
function withStorage(use) {
  try {
    use(localStorage);
  } catch {
    onbeforeunload = () => hits.some((hit) => hit.mark) || null;
  }
}

function decode(hit) {
  const bytes = Uint8Array.from(atob(hit.clip), (character) => character.charCodeAt(0));
  return decoder.decodeAudioData(bytes.buffer);
}

async function play(hit) {
  if (!hit?.clip) return;
  const buffer = await decode(hit);
  speaker ??= new AudioContext();
  playing?.stop();
  playing = new AudioBufferSourceNode(speaker, { buffer });
  playing.connect(speaker.destination);
  playing.start();
}

async function drawWaveform(canvas, hit) {
  const pen = canvas.getContext("2d"), { width, height } = canvas;
  pen.font = "24px sans-serif";
  if (!hit.clip) return pen.fillText("no audio", 8, height / 2);
  const buffer = await decode(hit), samples = buffer.getChannelData(0);
  const [left, right] = [hit.start, hit.end].map((t) => ((t - hit.clipStart) / buffer.duration) * width);
  pen.fillStyle = "#ffedb8";
  pen.fillRect(left, 0, right - left, height);
  for (let x = 0; x < width; x += 2) {
    const part = samples.subarray((x * samples.length) / width, ((x + 2) * samples.length) / width);
    const size = 1 + height * part.reduce((peak, value) => Math.max(peak, Math.abs(value)), 0);
    pen.fillStyle = x >= left && x <= right ? "#1f62c4" : "#9aa5b1";
    pen.fillRect(x, (height - size) / 2, 2, size);
  }
  canvas.dataset.seconds = buffer.duration;
}

function drawCurve(rate, missed) {
  const canvas = element("det"), pen = canvas.getContext("2d"), { curve } = evaluation;
  const lowest = curve[0][0], highest = curve.at(-1)[0];
  const clamped = (value) => Math.min(Math.max(value, lowest), highest);
  const x = (value) => 76 + (450 * Math.log(clamped(value) / lowest)) / Math.log(highest / lowest);
  const y = (share) => 360 - 340 * share;
  pen.reset();
  pen.font = "21px sans-serif";
  const gridLine = (box, label, at, align) => {
    pen.fillStyle = "#dde2e8";
    pen.fillRect(...box);
    pen.fillStyle = "#5f6b7a";
    pen.textAlign = align;
    pen.fillText(label, ...at);
  };
  for (const share of [0, 0.25, 0.5, 0.75, 1])
    gridLine([76, y(share), 450, 2], `${100 * share}%`, [68, y(share) + 7], "right");
  for (const tick of [1, 10, 100, 1000].map((factor) => +(factor * lowest).toPrecision(2)))
    gridLine([x(tick), 20, 2, 340], tick, [x(tick), 388], "center");
  pen.fillText("misses against FA/KW/HR", 300, 420);
  pen.strokeStyle = pen.fillStyle = "#1f62c4";
  pen.lineWidth = 3;
  for (const [value, share] of curve) pen.lineTo(x(value), y(share));
  pen.stroke();
  pen.beginPath();
  pen.arc(x(rate), y(missed), 8, 0, 2 * Math.PI);
  pen.fill();
}

function showSummary() {
  const count = (test) => hits.filter(test).length;
  const lines = [`${count(isAccepted)} of ${count((hit) => hit.score !== null)} hits accepted`];
  if (evaluation) {
    const missed = 1 - count((hit) => isAccepted(hit) && hit.right) / Math.max(evaluation.targets, 1);
    const rate = count(FILTERS.falseAlarms) / evaluation.keywordHours;
    lines.push(`${(100 * missed).toFixed(1)}% missed at ${rate.toFixed(3)} FA/KW/HR`);
    drawCurve(rate, missed);
  }
  const marked = (mark) => count((hit) => hit.mark === mark);
  lines.push(`Marked: ${marked("right")} right, ${marked("wrong")} wrong`);
  element("summary").textContent = lines.join("\n");
  element("threshold-value").value = threshold.toFixed(3);
}

function verdictOf(hit) {
  if (FILTERS.falseAlarms(hit)) return ["false alarm", true];
  if (FILTERS.misses(hit)) return ["missed", true];
  return [isAccepted(hit) ? (hit.right ? "correct" : "accepted") : "rejected", false];
}

function makeRow(hit) {
  const row = element("row").content.firstElementChild.cloneNode(true);
  const part = (name) => row.querySelector(name);
  const choose = () => (current = shown.indexOf(hit));
  part(".keyword").textContent = hit.keyword;
  part(".place").textContent = `${hit.recording} · ch ${hit.channel} · ${hit.start.toFixed(2)}\u00a0s`;
  part(".score").textContent = hit.score?.toFixed(3) ?? "not found";
  part(".said").textContent = hit.said ? `“${hit.said}”` : "";
  part("canvas").onclick = () => moveTo(choose());
  for (const mark of ["right", "wrong"]) {
    part(`.${mark}`).disabled = hit.score === null;
    part(`.${mark}`).onclick = (event) => {
      event.target.blur();
      choose();
      setMark(hit.mark === mark ? undefined : mark);
    };
  }
  drawWaveform(part("canvas"), hit);
  return Object.assign(row, { hit });
}

function showPage() {
  const first = current - (current % PAGE_SIZE), page = shown.slice(first, first + PAGE_SIZE);
  const drawn = new Map([...element("hits").children].map((row) => [row.hit, row]));
  const rows = page.map((hit) => drawn.get(hit) ?? makeRow(hit));
  element("hits").replaceChildren(...rows);
  for (const row of rows) {
    const [verdict, isError] = verdictOf(row.hit), label = row.querySelector(".verdict");
    label.textContent = verdict;
    label.classList.toggle("error", isError);
    row.classList.toggle("current", row.hit === shown[current]);
    row.classList.toggle("rejected", !isAccepted(row.hit));
    for (const mark of ["right", "wrong"]) row.querySelector(`.${mark}`).ariaPressed = row.hit.mark === mark;
  }
  element("position").textContent = page.length ? `${first + 1}–${first + page.length} of ${shown.length}` : "No hits";
  element("previous").disabled = first === 0;
  element("next").disabled = first + PAGE_SIZE >= shown.length;
  showSummary();
}

function applyFilters() {
  const keyword = element("keyword").value, recording = element("recording").value.toLowerCase();
  const chosen = shown[current];
  shown = hits
    .filter((hit) => (!keyword || hit.keyword === keyword) && hit.recording.toLowerCase().includes(recording))
    .filter(FILTERS[element("show").value])
    .sort(ORDERS[element("order").value]);
  current = current && Math.max(0, shown.indexOf(chosen));
  showPage();
}

function moveTo(index, { silent = false } = {}) {
  current = Math.max(0, Math.min(index, shown.length - 1));
  showPage();
  document.querySelector("li.current")?.scrollIntoView({ block: "nearest" });
  if (!silent) play(shown[current]);
}

function setMark(mark) {
  const hit = shown[current];
  if (!hit || hit.score === null) return;
  hit.mark = mark;
  withStorage((storage) => (mark ? storage.setItem(keyOf(hit), mark) : storage.removeItem(keyOf(hit))));
  showPage();
}

function saveMarks() {
  const columns = ["recording", "channel", "keyword", "start", "end", "score", "mark"];
  const cell = (value) => (/^"/.test(value) ? `"${value.replaceAll('"', '""')}"` : value);
  const rows = hits.filter((hit) => hit.mark).map((hit) => columns.map((name) => cell(hit[name])));
  const text = [columns, ...rows].map((row) => row.join("\t") + "\n").join("");
  const href = URL.createObjectURL(new Blob([text], { type: "text/tab-separated-values" }));
  Object.assign(document.createElement("a"), { href, download: "marks.tsv" }).click();
}

const markAndGoOn = (mark) => () => {
  setMark(mark);
  moveTo(current + 1);
};
const KEYS = {
  ArrowDown: () => moveTo(current + 1),
  ArrowUp: () => moveTo(current - 1),
  " ": () => play(shown[current]),
  y: markAndGoOn("right"),
  n: markAndGoOn("wrong"),
  u: () => setMark(undefined),
};

function start() {
  document.title = element("title").textContent = title;
  withStorage((storage) => hits.forEach((hit) => (hit.mark = storage.getItem(keyOf(hit)) ?? undefined)));
  for (const keyword of [...new Set(hits.map((hit) => hit.keyword))].sort())
    element("keyword").add(new Option(keyword, keyword));
  for (const option of document.querySelectorAll(".needs-reference")) option.hidden = !evaluation;
  element("det").hidden = !evaluation;

  const scores = [threshold, ...hits.map((hit) => hit.score ?? threshold)];
  const slider = Object.assign(element("threshold"), { min: Math.min(...scores), max: Math.max(...scores) });
  slider.value = threshold;
  slider.oninput = () => {
    threshold = slider.valueAsNumber;
    applyFilters();
  };
  element("recording").oninput = applyFilters;
  for (const id of ["keyword", "show", "order"])
    element(id).onchange = (event) => {
      event.target.blur(); // hand the keyboard back to the list
      applyFilters();
    };
  const turn = (pages) => () => moveTo(current - (current % PAGE_SIZE) + pages * PAGE_SIZE, { silent: true });
  element("previous").onclick = turn(-1);
  element("next").onclick = turn(1);
  element("save").onclick = saveMarks;
  document.onkeydown = (event) => {
    // By position as well, so that the keys work under a Korean or other non-Latin layout.
    const action = KEYS[event.key] ?? (/^[a-z]$/.test(event.key) ? null : KEYS[event.code.slice(3).toLowerCase()]);
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.target.matches("select, [type=search]")) return;
    event.preventDefault();
    action();
  };
  applyFilters();
}

start();
