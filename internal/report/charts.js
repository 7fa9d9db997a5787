"use strict";

// Strings among the children become text nodes, so nothing that a model wrote is ever parsed.
function make(tag, attributes, ...children) {
  const inSVG = ["svg", "path", "line", "text", "circle"].includes(tag);
  const element = inSVG ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false) element.setAttribute(name, value);
  }
  for (const child of children.flat(2)) if (child || child === 0) element.append(child);
  return element;
}

const colour = (index) => `var(--c${index % 8})`;
const swatch = (index) => make("span", { class: "swatch", style: `background:${colour(index)}` });
function number(value) {
  const rounded = Number(value.toPrecision(Math.abs(value) < 1000 ? 3 : 4));
  return rounded !== 0 && Math.abs(rounded) < 1e-3 ? rounded.toExponential() : String(rounded);
}
const percent = (value) => number(100 * value) + "%";
const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;

// A line has [step, value, low, high] for each step. The band is the range of several seeds, else
// one run's own interval, else what smoothing a long run hides.
function lineOf(curves) {
  const byStep = new Map();
  for (const [step, ...rest] of curves.flat()) byStep.set(step, [...(byStep.get(step) ?? []), rest]);
  const line = [...byStep].sort((a, b) => a[0] - b[0]).map(([step, all]) => {
    const values = all.map((one) => one[0]);
    return curves.length === 1 && all[0].length === 3 ? [step, ...all[0]] : [step, mean(values), Math.min(...values), Math.max(...values)];
  });
  const size = Math.ceil(line.length / 150);
  const thinned = [];
  for (let at = 0; at < line.length; at += size) {
    const column = (i) => line.slice(at, at + size).map((point) => point[i]);
    thinned.push([column(0).at(-1), mean(column(1)), Math.min(...column(2)), Math.max(...column(3))]);
  }
  return thinned;
}

function ticks(low, high, whole) {
  const rough = (high - low) / 4;
  const power = 10 ** Math.floor(Math.log10(rough));
  const size = Math.max(whole ? 1 : 0, [1, 2, 5, 10].find((factor) => factor * power >= rough) * power);
  const first = Math.ceil(low / size - 1e-9);
  return Array.from({ length: Math.floor(high / size + 1e-9) - first + 1 }, (_, i) => (first + i) * size);
}

// chart draws each family that has the curve. pick is called with the step that is clicked.
function chart(title, name, isShare, families, lastStep, pick) {
  const lines = families.map((runs) => runs.map((run) => run.curves[name]).filter(Boolean)).map(lineOf);
  const all = lines.flat();
  if (!all.length) return null;
  const show = isShare ? percent : number;
  const low = Math.min(0, ...all.map((point) => point[2]));
  const high = isShare ? 1 : Math.max(low + 1e-6, ...all.map((point) => point[3] * 1.05), 0);
  const x = (step) => 40 + (250 * step) / lastStep;
  const y = (value) => 132 - (124 * (value - low)) / (high - low);
  const trace = (line, i) => line.map((point) => `${x(point[0]).toFixed(1)},${y(point[i]).toFixed(1)}`).join("L");

  const cursor = make("line", { class: "cursor", y1: 8, y2: 132, visibility: "hidden" });
  const readout = make("span", {});
  const read = (step) => {
    const nearest = (line) => line.reduce((a, b) => (Math.abs(b[0] - step) < Math.abs(a[0] - step) ? b : a));
    readout.replaceChildren(...lines.flatMap((line, i) => (line.length ? [make("span", { style: `color:${colour(i)}` }, show(nearest(line)[1]))] : [])));
  };
  const stepAt = (event) => {
    const box = event.currentTarget.getBoundingClientRect();
    return Math.max(0, Math.min(lastStep, Math.round(((((event.clientX - box.left) * 300) / box.width - 40) * lastStep) / 250)));
  };
  const pointermove = (event) => {
    const step = stepAt(event);
    for (const [key, value] of Object.entries({ x1: x(step), x2: x(step), visibility: "visible" })) cursor.setAttribute(key, value);
    read(step);
    readout.prepend(make("span", { class: "faint" }, `step ${step}`));
  };
  const pointerleave = () => {
    cursor.setAttribute("visibility", "hidden");
    read(lastStep);
  };
  read(lastStep);
  return make("figure", {}, make("figcaption", {}, make("b", {}, title), readout),
    make("svg", { viewBox: "0 0 300 150", role: "img", "aria-label": `${title} by step`, pointermove, pointerleave, click: (event) => pick(stepAt(event)) },
      ticks(low, high).map((value) => [
        make("line", { x1: 40, x2: 290, y1: y(value), y2: y(value) }),
        make("text", { x: 35, y: y(value) + 3, "text-anchor": "end" }, show(value)),
      ]),
      ticks(0, lastStep, true).map((step) => make("text", { x: x(step), y: 146, "text-anchor": "middle" }, String(step))),
      lines.map((line, i) => line.length > 0 && [
        make("path", { class: "band", d: `M${trace(line, 2)}L${trace([...line].reverse(), 3)}Z`, fill: colour(i), opacity: 0.18 }),
        make("path", { d: `M${trace(line, 1)}`, fill: "none", stroke: colour(i), "stroke-width": 1.6, "stroke-linejoin": "round" }),
        ...(line.length < 12 ? line : []).map((point) => make("circle", { cx: x(point[0]), cy: y(point[1]), r: 2.5, fill: colour(i) })),
      ]),
      cursor));
}
