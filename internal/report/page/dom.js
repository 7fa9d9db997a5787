"use strict";

// Strings among the children become text nodes, so nothing that a model wrote is ever parsed.
function make(tag, attributes, ...children) {
  const inSVG = ["svg", "g", "path", "line", "text", "circle"].includes(tag);
  const element = inSVG ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false) element.setAttribute(name, value);
  }
  return fill(element, children);
}

function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

const byID = (id) => document.getElementById(id);
const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

function number(value, digits = 3) {
  const rounded = Number(value.toPrecision(Math.abs(value) < 1000 ? digits : 4));
  return rounded !== 0 && Math.abs(rounded) < 1e-3 ? rounded.toExponential() : String(rounded);
}
const percent = (value, digits) => number(100 * value, digits) + "%";

// The style sheet has eight colours. Further ones step round the hues by the golden angle, so none recurs.
function colour(index) {
  if (index < 8) return `var(--c${index})`;
  return `oklch(var(--lightness${index % 2}) 0.16 ${((index * 137.508) % 360).toFixed(1)})`;
}
const dashes = (index) => ["none", "5 2.5", "1.5 2", "7 2 1.5 2"][Math.floor(index / 8) % 4];
const swatch = (index) => make("span", { class: "swatch", style: `background:${colour(index)}` });
const lineSample = (index) => make("svg", { class: "sample", viewBox: "0 0 20 10" },
  make("path", { d: "M0,5H20", stroke: colour(index), "stroke-width": 3, "stroke-dasharray": dashes(index) }));

// What the reader has chosen is in the address, so a view can be linked to, and survives a reload.
const view = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const linkTo = (changes) =>
  "#" + new URLSearchParams(Object.entries({ ...view(), ...changes }).filter(([, value]) => value !== null));

// stepInFiles names a step as metrics.jsonl and the rollouts do.
const stepInFiles = (run, step) => `step=${step - run.stepOffset}`;
