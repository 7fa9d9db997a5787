// Draws everything above the rollouts: the legend, the signs of trouble, the charts and the times.

const TRAINING_CHARTS = [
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

// More signs of trouble than this are folded into one line, so that the charts stay in sight.
const MAX_UNFOLDED_TROUBLES = 2;

// A family's index gives its colour. It keeps the index when other runs appear on a live page.
const familyIndexes = new Map();
// These are the keys of the families that the reader has hidden, by clicking the legend.
const hiddenFamilies = new Set();

function drawOverview(report) {
  const families = familiesOf(report.runs);
  const redraw = () => drawOverview(report);
  drawLegend(families, redraw);
  drawTroubles(report.runs);
  drawCharts(report, families, redraw);
  drawTimes(report.runs);
}

function familiesOf(runs) {
  return [...Map.groupBy(runs, (run) => run.family)].map(([key, members]) => {
    if (!familyIndexes.has(key)) familyIndexes.set(key, familyIndexes.size);
    const name = members.map((run) => run.name).join(", ");
    return { key, index: familyIndexes.get(key), name, runs: members };
  });
}

function describeFamily({ runs }) {
  const descriptions = [...new Set(runs.map((run) => run.about))];
  if (runs.length === 1) return descriptions[0];
  if (descriptions.length === 1) return `${descriptions[0]}; the mean and range of ${runs.length} seeds`;
  return `${descriptions.join(" and ")}; the mean and range of up to ${runs.length} seeds, thin where some have ended`;
}

// highlight dims the lines of all other families. With null, it dims none.
function highlight(family) {
  for (const line of document.querySelectorAll("[data-family]")) {
    line.classList.toggle("dimmed", family !== null && Number(line.dataset.family) !== family.index);
  }
}

function drawLegend(families, redraw) {
  const isCrowded = families.length > MAX_UNCROWDED_FAMILIES;
  const drawEntry = (family) => {
    const isHidden = hiddenFamilies.has(family.key);
    const toggle = () => {
      if (isHidden) {
        hiddenFamilies.delete(family.key);
      } else {
        hiddenFamilies.add(family.key);
      }
      redraw();
    };
    const attributes = {
      "aria-pressed": String(!isHidden),
      title: `${describeFamily(family)}. Click to hide or show`,
      click: toggle,
      pointerenter: () => highlight(family),
      pointerleave: () => highlight(null),
    };
    const briefDescription = family.runs.length > 1 ? countOf(family.runs.length, "seed") : "";
    return make("li", {},
      make("button", attributes, lineSample(family.index), bold(family.name)),
      faint(" " + (isCrowded ? briefDescription : describeFamily(family))));
  };
  byID("legend").classList.toggle("crowded", isCrowded);
  fill(byID("legend"), families.map(drawEntry));
}

function drawTroubles(runs) {
  const section = byID("troubles");
  const troubles = runs.flatMap((run) => (run.troubles ?? []).map((trouble) => ({ run, ...trouble })));
  if (troubles.length === 0) {
    fill(section, make("p", { class: "note" }, "The last steps show none of the usual signs of trouble."));
    return;
  }

  const hasSeveralRuns = runs.length > 1;
  const banners = troubles.map(({ run, sign, advice }) =>
    make("div", { class: "trouble" }, hasSeveralRuns && `${run.name}: `, bold(sign), " " + advice));
  if (troubles.length <= MAX_UNFOLDED_TROUBLES) {
    fill(section, banners);
    return;
  }

  const kinds = [...Map.groupBy(troubles, (trouble) => trouble.kind)].map(([kind, ofKind]) => {
    const affectedRuns = new Set(ofKind.map((trouble) => trouble.run));
    return hasSeveralRuns ? `${kind} in ${countOf(affectedRuns.size, "run")}` : kind;
  });
  const summary = make("summary", { class: "trouble" }, bold("Signs of trouble: "), kinds.join("; "));
  const wasOpen = section.querySelector("details")?.open ?? false;
  fill(section, make("details", { open: wasOpen && "" }, summary, banners));
}

// drawChartOptions draws the box that turns smoothing off, and a note on how steps are numbered.
function drawChartOptions(runs, windowSteps, isSmoothed, redraw) {
  const change = (event) => {
    location.replace(linkTo({ smooth: event.target.checked ? null : "no" }));
    redraw();
  };
  const smoothing = make("label", {},
    make("input", { type: "checkbox", id: "smooth", checked: isSmoothed && "", change }),
    `Smooth the lines over ${windowSteps} steps. Readouts are never smoothed.`);
  const numbering = faint("Steps count from 1, as in the log. Step 1 is step=0 in a run's files, and makes policy 1.");
  fill(byID("options"), windowSteps > 1 && smoothing, runs.some((run) => run.stepOffset) && numbering);
}

function openRollouts(run, step) {
  location.hash = linkTo({ run: run.name, prompt: null, step });
  byID("browser").scrollIntoView();
}

function drawCharts({ runs, benchmarks }, families, redraw) {
  const curves = runs.flatMap((run) => Object.values(run.curves));
  const lastStep = Math.max(1, ...curves.map((curve) => curve.at(-1)[0]));
  // The window is an odd number of steps, and about 2% of the run.
  const windowSteps = 2 * Math.floor(lastStep / 100) + 1;
  const isSmoothed = currentView().smooth !== "no";
  drawChartOptions(runs, windowSteps, isSmoothed, redraw);

  const [rewardChart, ...otherCharts] = TRAINING_CHARTS;
  const evaluationCharts = (benchmarks ?? []).map((benchmark) => ({ ...benchmark, isEvaluation: true }));
  const specs = [rewardChart, ...evaluationCharts, ...otherCharts];
  const visible = families.filter((family) => !hiddenFamilies.has(family.key));
  const options = { lastStep, smoothingSteps: isSmoothed ? windowSteps : 1, onPick: openRollouts };
  byID("charts").classList.toggle("crowded", visible.length > MAX_UNCROWDED_FAMILIES);
  fill(byID("charts"), specs.map((spec) => drawChart(spec, visible, options)));
}

// drawTimes draws a bar for each run, which is as long as its mean step and is divided among the stages.
function drawTimes(runs) {
  const timedRuns = runs.filter((run) => run.times);
  const stages = [...new Set(timedRuns.flatMap((run) => run.times.map((time) => time.stage)))];
  const stepSeconds = (run) => run.times.reduce((sum, time) => sum + time.seconds, 0);
  const longestStep = Math.max(...timedRuns.map(stepSeconds));

  const drawRun = (run) => {
    const labels = run.times.map(({ stage, seconds }) =>
      make("span", {}, swatch(stages.indexOf(stage)), `${stage} ${formatNumber(seconds)}`));
    const segments = run.times.map(({ stage, seconds }) => make("span", {
      title: stage,
      style: `flex:${seconds / stepSeconds(run)} 0 0;background:${colour(stages.indexOf(stage))}`,
    }));
    return make("div", { class: "timing" },
      make("div", { class: "stages" }, runs.length > 1 && bold(run.name), labels),
      make("div", { class: "bar", style: `width:${(100 * stepSeconds(run)) / longestStep}%` }, segments));
  };
  fill(byID("times"), timedRuns.length > 0 && make("h2", {}, "Seconds in a step"), timedRuns.map(drawRun));
}
