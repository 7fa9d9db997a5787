// readPage takes the runs out of a page: this one, or a newer one from the server. Rollouts stay text until they are shown.
function readPage(page) {
  const data = JSON.parse(page.getElementById("data").textContent);
  data.runs.forEach((run, i) => {
    run.steps ??= [];
    run.rollouts = new Map(run.steps.map((step) => [step, page.getElementById(`rollouts-${i}-${step}`).textContent]));
  });
  return data;
}

// A family keeps its colour when others appear.
const familyIndexes = new Map();
const hiddenFamilies = new Set();

function familiesOf(runs) {
  return [...Map.groupBy(runs, (run) => run.family)].map(([key, members]) => {
    if (!familyIndexes.has(key)) familyIndexes.set(key, familyIndexes.size);
    return { key, index: familyIndexes.get(key), runs: members, name: members.map((run) => run.name).join(", ") };
  });
}

function about({ runs }) {
  const abouts = [...new Set(runs.map((run) => run.about))];
  if (runs.length === 1) return abouts[0];
  if (abouts.length === 1) return `${abouts[0]}; the mean and range of ${runs.length} seeds`;
  return `${abouts.join(" and ")}; the mean and range of up to ${runs.length} seeds, thin where some have ended`;
}

function drawLegend(families) {
  const highlight = (family) => {
    for (const line of document.querySelectorAll("[data-family]")) {
      line.classList.toggle("dimmed", family !== null && Number(line.dataset.family) !== family.index);
    }
  };
  const toggle = (family) => {
    if (!hiddenFamilies.delete(family.key)) hiddenFamilies.add(family.key);
    drawOverview();
  };
  const isCrowded = families.length > 4;
  const brief = (family) => (family.runs.length > 1 ? counted(family.runs.length, "seed") : "");
  byID("legend").classList.toggle("crowded", isCrowded);
  fill(byID("legend"), families.map((family) => make("li", {},
    make("button", {
      "aria-pressed": String(!hiddenFamilies.has(family.key)), title: `${about(family)}. Click to hide or show`,
      click: () => toggle(family), pointerenter: () => highlight(family), pointerleave: () => highlight(null),
    }, lineSample(family.index), make("b", {}, family.name)),
    make("span", { class: "faint" }, " " + (isCrowded ? brief(family) : about(family))))));
}

// drawTroubles folds more than two into one line, so that the charts stay in sight.
function drawTroubles(runs) {
  const all = runs.flatMap((run) => (run.troubles ?? []).map((trouble) => ({ run, ...trouble })));
  const banners = all.map(({ run, sign, advice }) =>
    make("div", { class: "trouble" }, runs.length > 1 && `${run.name}: `, make("b", {}, sign), " " + advice));
  if (!all.length) return fill(byID("troubles"), make("p", { class: "note" }, "The last steps show none of the usual signs of trouble."));
  if (all.length <= 2) return fill(byID("troubles"), banners);
  const kinds = [...Map.groupBy(all, (trouble) => trouble.kind)]
    .map(([kind, some]) => (runs.length > 1 ? `${kind} in ${counted(new Set(some.map(({ run }) => run)).size, "run")}` : kind));
  const wasOpen = byID("troubles").querySelector("details")?.open ?? false;
  return fill(byID("troubles"), make("details", { open: wasOpen && "" },
    make("summary", { class: "trouble" }, make("b", {}, "Signs of trouble: "), kinds.join("; ")), banners));
}

const trainingCharts = [
  { title: "Reward", curve: "reward" },
  { title: "Accuracy in training", curve: "accuracy", isShare: true },
  { title: "Entropy", curve: "entropy" },
  { title: "Length in tokens", curve: "completions/mean_length" },
  { title: "Length in characters", curve: "characters" },
  { title: "Cut off", curve: "completions/clipped_ratio", isShare: true },
  { title: "Flat groups", curve: "frac_reward_zero_std", isShare: true },
  { title: "KL from the base", curve: "kl" },
  { title: "Sampler's gap", curve: "logprob_gap" },
  { title: "Gradient norm", curve: "grad_norm" },
  { title: "Tokens a second", curve: "tokens_per_second" },
];

function drawCharts({ runs, benchmarks }, families) {
  const lastStep = Math.max(1, ...runs.flatMap((run) => Object.values(run.curves).map((curve) => curve.at(-1)[0])));
  const fullWindow = 2 * Math.floor(lastStep / 100) + 1;
  const isSmooth = view().smooth !== "no";
  const setSmooth = (event) => {
    location.replace(linkTo({ smooth: event.target.checked ? null : "no" }));
    drawOverview();
  };
  fill(byID("options"),
    fullWindow > 1 && make("label", {}, make("input", { type: "checkbox", id: "smooth", checked: isSmooth && "", change: setSmooth }),
      `Smooth the lines over ${fullWindow} steps. Readouts are never smoothed.`),
    runs.some((run) => run.stepOffset) &&
      make("span", { class: "faint" }, "Steps count from 1, as in the log. Step 1 is step=0 in a run's files, and makes policy 1."));

  const pick = (run, step) => {
    location.hash = linkTo({ run: run.name, prompt: null, step });
    byID("browser").scrollIntoView();
  };
  const [reward, ...others] = trainingCharts;
  const evaluations = (benchmarks ?? []).map((benchmark) => ({ ...benchmark, isEvaluation: true }));
  const visible = families.filter((family) => !hiddenFamilies.has(family.key));
  byID("charts").classList.toggle("crowded", visible.length > 4);
  const options = { lastStep, window: isSmooth ? fullWindow : 1, pick };
  fill(byID("charts"), [reward, ...evaluations, ...others].map((spec) => chart(spec, visible, options)));
}

function drawTimes(runs) {
  const timed = runs.filter((run) => run.times);
  const stages = [...new Set(timed.flatMap((run) => run.times.map((time) => time.stage)))];
  const total = (run) => run.times.reduce((sum, time) => sum + time.seconds, 0);
  const part = (run, time) => make("span", {
    title: time.stage, style: `flex:${time.seconds / total(run)} 0 0;background:${colour(stages.indexOf(time.stage))}`,
  });
  fill(byID("times"), timed.length > 0 && make("h2", {}, "Seconds in a step"), timed.map((run) => make("div", { class: "timing" },
    make("div", { class: "stages" }, runs.length > 1 && make("b", {}, run.name),
      run.times.map((time) => make("span", {}, swatch(stages.indexOf(time.stage)), `${time.stage} ${number(time.seconds)}`))),
    make("div", { class: "bar", style: `width:${(100 * total(run)) / Math.max(...timed.map(total))}%` },
      run.times.map((time) => part(run, time))))));
}

let data = readPage(document);

function drawOverview() {
  const families = familiesOf(data.runs);
  drawLegend(families);
  drawTroubles(data.runs);
  drawCharts(data, families);
  drawTimes(data.runs);
}

drawOverview();
const showRollouts = browser();
showRollouts(data.runs);

// update takes in a newer page. Whatever grows above the rollouts, they stay where they are on the screen.
function update(page) {
  const top = () => byID("browser").getBoundingClientRect().top;
  const before = top();
  data = readPage(page);
  document.title = page.title;
  drawOverview();
  showRollouts(data.runs);
  if (scrollY > 0 && before < innerHeight / 2) scrollBy(0, top() - before);
}

async function ask(path) {
  const reply = await fetch(path, { signal: AbortSignal.timeout(path === "/version" ? 10_000 : 300_000) });
  return { ok: reply.ok, text: await reply.text() };
}

async function watch(heard) {
  let problem = "";
  try {
    const version = await ask("/version");
    heard = new Date();
    if (version.text !== data.version) {
      const page = await ask("/");
      if (page.ok) update(new DOMParser().parseFromString(page.text, "text/html"));
      else problem = `The server cannot read the runs: ${page.text.trim()}.`;
    }
  } catch {
    problem = "The server does not answer, so this page may be out of date.";
  }
  byID("status").className = problem ? "stale" : "faint";
  fill(byID("status"), `${problem || "Live."} Last heard from the server at ${heard.toLocaleTimeString()}.`);
  setTimeout(watch, 1000, heard);
}

if (data.version) watch(new Date());
