// The run's data, the selected frame, and how numbers are written.
"use strict";

const run = JSON.parse(document.getElementById("data").textContent);
const rows = run.rows;
const colours = run.colours;
const count = rows.row.length;
const STATUSES = ["fix", "tracked", "lost"];
const LOST = 2;
const everyIndex = Array.from(rows.row.keys());
// A long flight lists only some of its frames. An "index" counts those; a "row" is track.csv's.
const indexOfRow = new Map(rows.row.map((row, index) => [row, index]));
const keyframes = new Map(run.keyframes.map(keyframe => [indexOfRow.get(keyframe.row), keyframe]));
const intervals = run.gnss ? run.gnss.intervals : [];

for (const [name, colour] of Object.entries(colours)) {
  document.documentElement.style.setProperty(`--${name}`, colour);
}

const listeners = [];
let selected = null;

function select(index, reveal = false) {
  selected = Math.max(0, Math.min(count - 1, index));
  for (const listener of listeners) listener(selected, reveal);
}

// Text only ever enters the page through here, as text nodes.
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

function nearestIndex(distanceOf) {
  let best = null, least = Infinity;
  for (const index of everyIndex) {
    const distance = distanceOf(index);
    if (distance < least) [best, least] = [index, distance];
  }
  return best;
}

const byId = id => document.getElementById(id);
const whole = value => value.toLocaleString("en", {maximumFractionDigits: 0});
const plural = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;

function metres(value) {
  if (value >= 10000) return `${whole(value / 1000)} km`;
  return `${value >= 100 ? whole(value) : value.toFixed(value < 1 ? 2 : 1)} m`;
}

function clock(seconds, digits = 0) {
  const rounded = Number(Math.abs(seconds).toFixed(digits));
  const rest = (rounded % 60).toFixed(digits).padStart(digits ? digits + 3 : 2, "0");
  return `${seconds < 0 ? "-" : ""}${Math.floor(rounded / 60)}:${rest}`;
}
