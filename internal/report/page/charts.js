// The plot's edges, in the units of a chart's viewBox.
const plot = { left: 40, right: 290, top: 8, bottom: 132, width: 300, height: 150 };

// lineOf joins the seeds of a family. It maps each step to a point, whose low and high are the range of the seeds
// that have the step, or else the one run's own interval.
function lineOf(runs, name) {
  const byStep = new Map();
  for (const run of runs) {
    for (const [step, value, low = value, high = value] of run.curves[name] ?? []) {
      byStep.set(step, [...(byStep.get(step) ?? []), { run, value, low, high }]);
    }
  }
  return new Map([...byStep].sort((a, b) => a[0] - b[0]).map(([step, seeds]) => {
    const values = seeds.map((seed) => seed.value);
    const { low, high } = runs.length === 1 ? seeds[0] : { low: Math.min(...values), high: Math.max(...values) };
    return [step, { step, value: mean(values), low, high, seeds }];
  }));
}

// smoothed gives each point the mean of those within half a window of its step.
function smoothed(points, window) {
  const reach = (window - 1) / 2;
  return points.map((point, at) => {
    const near = points.slice(Math.max(0, at - reach), at + reach + 1).filter((other) => Math.abs(other.step - point.step) <= reach);
    const average = (key) => mean(near.map((other) => other[key]));
    return { ...point, value: average("value"), low: average("low"), high: average("high") };
  });
}

function ticks(low, high, whole) {
  const rough = (high - low) / 4;
  const power = 10 ** Math.floor(Math.log10(rough));
  const size = Math.max(whole ? 1 : 0, [1, 2, 5, 10].find((factor) => factor * power >= rough) * power);
  const first = Math.ceil(low / size - 1e-9);
  return Array.from({ length: Math.floor(high / size + 1e-9) - first + 1 }, (_, i) => (first + i) * size);
}

const closest = (items, distance) => items.reduce((best, item) => (distance(item) < distance(best) ? item : best));

function drawLine({ family, points }, window, x, y) {
  const raw = [...points.values()];
  const shown = window > 1 ? smoothed(raw, window) : raw;
  const trace = (some, key) => some.map((point) => `${x(point.step).toFixed(1)},${y(point[key]).toFixed(1)}`).join("L");
  const stroke = (some, width, opacity) => make("path", {
    d: some.length ? `M${trace(some, "value")}` : false, fill: "none", stroke: colour(family.index), opacity,
    "stroke-width": width, "stroke-dasharray": dashes(family.index), "stroke-linejoin": "round",
  });
  const isComplete = (point) => point.seeds.length === family.runs.length;
  const dot = (point) => make("circle", {
    cx: x(point.step), cy: y(point.value), r: 2.2, stroke: colour(family.index),
    fill: isComplete(point) ? colour(family.index) : "var(--panel)",
  });
  return make("g", { "data-family": family.index },
    make("path", { class: "band", d: `M${trace(shown, "low")}L${trace(shown.toReversed(), "high")}Z`, fill: colour(family.index) }),
    window > 1 && stroke(raw, 0.5, 0.25),
    // The line is thin where some of the seeds have ended.
    !shown.every(isComplete) && stroke(shown, 0.7, 1),
    stroke(shown.filter(isComplete), 1.6, 1),
    raw.length < 12 && raw.map(dot));
}

// seedCount says what a value is made of, unless it is a run's own.
function seedCount(family, point) {
  const all = family.runs.length;
  if (all === 1) return "";
  if (point.seeds.length === 1) return `1 of ${all} seeds`;
  return point.seeds.length === all ? `mean of ${all} seeds` : `mean of ${point.seeds.length} of ${all} seeds`;
}

// readout lists what was measured at exactly that step, never a neighbour's value or a smoothed one.
function readout(spec, lines, step, nearest) {
  const show = spec.isShare ? percent : number;
  const hasOffset = lines.some(({ family }) => family.runs[0].stepOffset);
  let inFiles = "";
  if (spec.isEvaluation) inFiles = ` (policy ${step})`;
  else if (hasOffset && step > 0) inFiles = ` (step=${step - 1} in a run's files)`;
  return [
    make("div", { class: "step" }, make("b", {}, `step ${step}`), make("span", { class: "faint" }, inFiles)),
    make("table", {}, lines.map(({ family, points }) => {
      const point = points.get(step);
      return make("tr", { class: family === nearest?.family && lines.length > 1 && "nearest" },
        make("td", {}, lineSample(family.index), family.name),
        make("td", { class: "value" }, point ? show(point.value, 4) : "none"),
        make("td", { class: "faint" }, point && seedCount(family, point)));
    })),
  ];
}

// lastValues go under the title, where there is room for them.
function lastValues(spec, lines) {
  const show = spec.isShare ? percent : number;
  return lines.length <= 4 && make("div", { class: "last" }, make("span", { class: "faint" }, "last"),
    lines.map(({ family, points }) => {
      const point = [...points.values()].at(-1);
      const isPartial = point.seeds.length < family.runs.length;
      return make("span", { style: `color:${colour(family.index)}`, title: `${family.name}, step ${point.step}` },
        show(point.value), isPartial && ` (${seedCount(family, point)})`);
    }));
}

// chart draws each family that has the curve. pick is called with the run and the step that are clicked.
function chart(spec, families, { lastStep, window, pick }) {
  const lines = families.map((family) => ({ family, points: lineOf(family.runs, spec.curve) })).filter((line) => line.points.size);
  if (!lines.length) return null;
  const all = lines.flatMap((line) => [...line.points.values()]);
  const low = all.reduce((least, point) => Math.min(least, point.low), 0);
  const high = spec.isShare ? 1 : all.reduce((most, point) => Math.max(most, point.high * 1.05), Math.max(0, low + 1e-6));
  const x = (step) => plot.left + ((plot.right - plot.left) * step) / lastStep;
  const y = (value) => plot.bottom - ((plot.bottom - plot.top) * (value - low)) / (high - low);
  const ownWindow = spec.isEvaluation ? 1 : window;

  const cursor = make("line", { class: "cursor", y1: plot.top, y2: plot.bottom, visibility: "hidden" });
  const tip = make("div", { class: "readout", hidden: "" });
  let current = lastStep;
  const read = (step, nearest) => {
    current = Math.max(0, Math.min(lastStep, step));
    for (const [key, value] of Object.entries({ x1: x(current), x2: x(current), visibility: "visible" })) cursor.setAttribute(key, value);
    fill(tip, readout(spec, lines, current, nearest)).hidden = false;
    const box = figure.getBoundingClientRect();
    tip.classList.toggle("leftwards", box.left + tip.offsetWidth > document.documentElement.clientWidth);
    tip.classList.toggle("upwards", box.bottom + tip.offsetHeight > innerHeight && box.top > innerHeight - box.bottom);
  };
  const hide = () => {
    cursor.setAttribute("visibility", "hidden");
    tip.hidden = true;
  };
  // locate finds the step under the pointer, and the run whose value there is nearest to it.
  const locate = (event) => {
    const box = event.currentTarget.getBoundingClientRect();
    const across = ((event.clientX - box.left) * plot.width) / box.width;
    const down = ((event.clientY - box.top) * plot.height) / box.height;
    // In a long run a step is narrower than a pixel, so the cursor goes to a measured one close by.
    const measured = closest(all, (point) => Math.abs(x(point.step) - across)).step;
    const under = Math.round(((across - plot.left) * lastStep) / (plot.right - plot.left));
    const step = Math.abs(x(measured) - across) < 2 ? measured : Math.max(0, Math.min(lastStep, under));
    const candidates = lines.map(({ family, points }) => ({ family, point: points.get(step) ?? points.get(measured) }));
    const nearest = closest(candidates.filter(({ point }) => point), ({ point }) => Math.abs(y(point.value) - down));
    const { run } = closest(nearest.point.seeds, (seed) => Math.abs(y(seed.value) - down));
    return { step, family: nearest.family, run };
  };
  const events = {
    pointermove: (event) => {
      const at = locate(event);
      read(at.step, at);
    },
    pointerleave: hide,
    blur: hide,
    click: (event) => {
      const { run, step } = locate(event);
      pick(run, step);
    },
    keydown: (event) => {
      const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      if (by) read(current + by);
    },
  };
  const show = spec.isShare ? percent : number;
  const detail = [spec.detail, ownWindow > 1 && "smoothed"].filter(Boolean).join("; ");
  const figure = make("figure", {},
    make("figcaption", {}, make("div", {}, make("b", {}, spec.title), " ", make("span", { class: "faint" }, detail)), lastValues(spec, lines)),
    make("svg", { viewBox: `0 0 ${plot.width} ${plot.height}`, role: "img", tabindex: 0, "aria-label": `${spec.title} by step`, ...events },
      ticks(low, high).map((value) => [
        make("line", { x1: plot.left, x2: plot.right, y1: y(value), y2: y(value) }),
        make("text", { x: plot.left - 5, y: y(value) + 3, "text-anchor": "end" }, show(value)),
      ]),
      ticks(0, lastStep, true).map((step) => make("text", { x: x(step), y: 146, "text-anchor": "middle" }, String(step))),
      lines.map((line) => drawLine(line, ownWindow, x, y)),
      cursor),
    tip);
  return figure;
}
