// Helpers for the other scripts: making elements, formatting numbers, colours, and the state in the address.
// All the scripts are joined into one, so they share their top-level names.
"use strict";

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";
const SVG_TAGS = ["svg", "g", "path", "line", "text", "circle"];

// make returns a new element. An attribute that is a function becomes the listener for the event of that name,
// and a false attribute is left out. The children are handled as in fill.
function make(tag, attributes, ...children) {
  const element = SVG_TAGS.includes(tag) ? document.createElementNS(SVG_NAMESPACE, tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") {
      element.addEventListener(name, value);
    } else if (value !== false) {
      element.setAttribute(name, value);
    }
  }
  fill(element, children);
  return element;
}

// fill replaces an element's children. It flattens arrays and skips false, null and undefined, so a caller can write
// `condition && child`. Strings become text nodes, so nothing that a model wrote is ever parsed as HTML.
function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
}

const byID = (id) => document.getElementById(id);
const bold = (text) => make("b", {}, text);
const faint = (text) => make("span", { class: "faint" }, text);

const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

// closest returns the first of the items with the least distance.
function closest(items, distance) {
  return items.reduce((best, item) => (distance(item) < distance(best) ? item : best));
}

// joinPresent joins the parts that are not false or empty.
const joinPresent = (parts, separator) => parts.filter(Boolean).join(separator);
const countOf = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

function formatNumber(value, significantDigits = 3) {
  const rounded = Number(value.toPrecision(Math.abs(value) < 1000 ? significantDigits : 4));
  const isTiny = rounded !== 0 && Math.abs(rounded) < 1e-3;
  return isTiny ? rounded.toExponential() : String(rounded);
}

const formatPercent = (share, significantDigits) => formatNumber(100 * share, significantDigits) + "%";

// The style sheet defines the first colours. Later colours step through hues by the golden angle, so none repeats.
const PALETTE_SIZE = 8;
const GOLDEN_ANGLE = 137.508;
const DASH_PATTERNS = ["none", "5 2.5", "1.5 2", "7 2 1.5 2"];

function colour(index) {
  if (index < PALETTE_SIZE) return `var(--c${index})`;
  const hue = (index * GOLDEN_ANGLE) % 360;
  return `oklch(var(--lightness${index % 2}) 0.16 ${hue.toFixed(1)})`;
}

const dashPattern = (index) => DASH_PATTERNS[Math.floor(index / PALETTE_SIZE) % DASH_PATTERNS.length];
const swatch = (index) => make("span", { class: "swatch", style: `background:${colour(index)}` });

// lineSample is a short piece of a chart's line, for a legend.
function lineSample(index) {
  const style = { stroke: colour(index), "stroke-width": 3, "stroke-dasharray": dashPattern(index) };
  return make("svg", { class: "sample", viewBox: "0 0 20 10" }, make("path", { d: "M0,5H20", ...style }));
}

// The reader's choices are kept after the # of the address, so a view can be linked to and survives a reload.
// The keys are run, step, prompt, by (what colours the tokens) and smooth.
const currentView = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

// linkTo returns the address of the current view with some changes. A null removes a key.
function linkTo(changes) {
  const entries = Object.entries({ ...currentView(), ...changes }).filter(([, value]) => value !== null);
  return "#" + new URLSearchParams(entries);
}

// stepInFiles names one of the page's steps as metrics.jsonl and the rollouts number it.
const stepInFiles = (run, step) => `step=${step - run.stepOffset}`;
