// Draws the rollouts of one step, or of one prompt through many steps. rollouts.go defines groups and rows.
//
// A colouring says how tokens are coloured: { by, largestAdvantage }, where by is "advantage", "logprob" or "none".

// A prompt that is followed through a run shows at most this many of its steps, evenly spaced.
const MAX_FOLLOWED_STEPS = 24;
const MAX_ANSWER_LENGTH = 200;

const FINISH_LABELS = { length: "cut off", turns: "out of turns" };
const COLOUR_LEGENDS = {
  advantage: "Green was made more likely, and red less.",
  logprob: "The stronger the colour, the less likely the token was.",
};

const groupsAt = (run, step) => JSON.parse(run.rollouts.get(step));
const link = (changes, text) => make("a", { href: linkTo(changes) }, text);

// tokenColour keeps the colours pale enough for the text to be read.
function tokenColour(row, index, { by, largestAdvantage }) {
  if (by === "logprob") {
    const surprisal = -(row.logprobs?.[index] ?? 0);
    return `rgb(var(--odd) / ${Math.min(0.7, surprisal / 7)})`;
  }
  const advantage = by === "advantage" ? (row.advantages?.[index] ?? row.advantage ?? 0) : 0;
  const hue = advantage > 0 ? "--good" : "--bad";
  return `rgb(var(${hue}) / ${(0.35 * Math.abs(advantage)) / largestAdvantage})`;
}

function tokenTooltip(row, index) {
  const logprob = row.logprobs?.[index];
  const advantage = row.advantages?.[index];
  return joinPresent([
    logprob !== undefined && `log-probability ${logprob}`,
    advantage !== undefined && `advantage ${advantage}`,
  ], ", ");
}

// drawTokens draws a row's tokens from start up to end. A row without tokens is drawn as one long token.
function drawTokens(row, colouring, [start, end] = [0, Infinity]) {
  const masked = new Set(row.masked);
  const tokens = row.tokens ?? [row.text ?? ""];
  const drawToken = (token, offset) => {
    const index = start + offset;
    if (masked.has(index)) return make("span", { class: "masked" }, token);
    const style = `background:${tokenColour(row, index, colouring)}`;
    return make("span", { style, title: tokenTooltip(row, index) || false }, token);
  };
  return make("div", { class: "text" }, tokens.slice(start, end).map(drawToken));
}

function drawTurn(row, turn, colouring) {
  const isPolicy = turn.role === "assistant";
  const speaker = isPolicy ? (row.role ?? "policy") : turn.role;
  const hasTokens = turn.span && row.tokens;
  return make("div", { class: isPolicy ? "turn" : "turn other" },
    make("div", { class: "faint" }, speaker, turn.reward !== undefined && ` · ${formatNumber(turn.reward)}`),
    hasTokens ? drawTokens(row, colouring, turn.span) : make("div", { class: "text" }, turn.text ?? ""));
}

// verdictOf returns the word that is shown for a row, which is also its CSS class.
function verdictOf(row) {
  if (row.correct !== undefined) return row.correct ? "correct" : "wrong";
  return row.reward === undefined ? "unscored" : "";
}

function drawRow(row, colouring) {
  const verdict = verdictOf(row);
  const facts = [
    row.advantage !== undefined && `advantage ${formatNumber(row.advantage)}`,
    row.finish !== "stop" && (FINISH_LABELS[row.finish] ?? row.finish),
    row.dropped && "not trained on",
  ];
  const summary = make("div", {},
    verdict && make("b", { class: verdict }, verdict + " "),
    row.reward !== undefined && `reward ${formatNumber(row.reward)}`,
    make("div", { class: "faint" }, joinPresent(facts, " · ")));
  const completion = make("div", {},
    row.turns ? row.turns.map((turn) => drawTurn(row, turn, colouring)) : drawTokens(row, colouring),
    make("div", { class: "faint" }, joinPresent([row.extracted && `found ${row.extracted}`, row.reason], ": ")));
  return make("div", { class: "row" }, summary, completion);
}

// drawGroup draws a prompt and its rollouts, with cornerLink at the top right.
function drawGroup(group, by, cornerLink) {
  const largestAdvantage = group.rows
    .flatMap((row) => row.advantages ?? [row.advantage ?? 0])
    .reduce((largest, advantage) => Math.max(largest, Math.abs(advantage)), 1e-9);
  const rewards = group.rows.map((row) => row.reward).filter((reward) => reward !== undefined);
  const facts = [
    group.answer && `answer ${group.answer.slice(0, MAX_ANSWER_LENGTH)}`,
    rewards.length > 0 && `mean reward ${formatNumber(mean(rewards))}`,
  ];
  const prompt = group.turns.map(([role, text]) => make("div", {}, role && faint(role + ": "), bold(text)));
  return make("div", { class: "group" },
    make("div", { class: "head" },
      make("div", { class: "text" }, prompt),
      make("div", {}, cornerLink, make("div", { class: "faint" }, joinPresent(facts, " · ")))),
    group.rows.map((row) => drawRow(row, { by, largestAdvantage })));
}

function evenlySpaced(items, most) {
  const count = Math.min(items.length, most);
  return Array.from({ length: count }, (_, i) => items[Math.round((i * (items.length - 1)) / Math.max(1, count - 1))]);
}

function drawPromptThroughSteps(run, prompt, by) {
  const allSteps = run.prompts[prompt];
  const steps = evenlySpaced(allSteps, MAX_FOLLOWED_STEPS);
  const groupsOfStep = (step) => groupsAt(run, step)
    .filter((group) => group.prompt === prompt)
    .map((group) => drawGroup(group, by, link({ prompt: null, step }, `step ${step} (${stepInFiles(run, step)})`)));
  return [
    make("p", {},
      `One prompt, in ${steps.length} of the ${allSteps.length} steps that the page has of it. `,
      link({ prompt: null }, "Back to the step")),
    steps.map(groupsOfStep),
  ];
}

function drawStep(run, step, by) {
  return groupsAt(run, step).map((group) => {
    const appearances = run.prompts[group.prompt].length;
    const follow = appearances > 1 && link({ prompt: group.prompt, step }, `follow through ${appearances} steps`);
    return drawGroup(group, by, follow);
  });
}

// readSelection returns what the address asks for. Where it names no run or step, the previous selection stays.
// The result's step is the nearest to wantedStep that has rollouts on the page, or undefined if none has.
function readSelection(runs, previous) {
  const view = currentView();
  const runName = view.run ?? previous?.run.name;
  const run = runs.find((other) => other.name === runName) ?? runs[Number(runName)] ?? runs[0];

  const previousStep = run.name === previous?.run.name ? previous.step : undefined;
  const wantedStep = Number(view.step ?? previousStep ?? run.steps.at(-1));
  return {
    run,
    wantedStep,
    step: run.steps.length > 0 ? closest(run.steps, (step) => Math.abs(step - wantedStep)) : undefined,
    by: view.by ?? "advantage",
    prompt: Object.hasOwn(run.prompts, view.prompt) ? view.prompt : null,
  };
}

function isSameSelection(a, b) {
  return a.run.name === b.run.name && Object.is(a.wantedStep, b.wantedStep) && a.by === b.by && a.prompt === b.prompt;
}

function drawSelection({ run, wantedStep, step, by, prompt }) {
  const note = (...sentences) => make("p", { class: "note" }, joinPresent([...sentences, ...(run.notes ?? [])], " "));
  if (step === undefined) return note("There are none.");
  if (prompt) return [note(COLOUR_LEGENDS[by]), drawPromptThroughSteps(run, prompt, by)];

  const substitution = `The page has no rollouts of step ${wantedStep}, and these are of step ${step}.`;
  return [note(wantedStep !== step && substitution, COLOUR_LEGENDS[by]), drawStep(run, step, by)];
}

const menuOption = (value, text) => make("option", { value }, text);

// menuFor returns a drop-down list that sets one key of the address.
function menuFor(key, ...options) {
  const change = (event) => {
    location.hash = linkTo({ [key]: event.target.value });
  };
  return make("select", { change }, options);
}

// A RolloutBrowser is the section of the page with the rollouts and their controls.
//
// It makes the controls only once, so that dragging the slider is not interrupted. It draws the rollouts again
// only when the reader asks for other rollouts, so that new steps of a live run do not disturb the reading.
class RolloutBrowser {
  constructor() {
    this.runs = [];
    this.selection = null;

    this.runMenu = menuFor("run");
    this.runLabel = make("label", {}, "Run", this.runMenu);
    this.colourMenu = menuFor("by",
      menuOption("advantage", "advantage"),
      menuOption("logprob", "log-probability"),
      menuOption("none", "nothing"));
    this.slider = make("input", { type: "range", min: 0, input: () => this.followSlider() });
    this.stepName = make("span", { id: "step" });
    this.newestLink = make("span", {});
    fill(byID("controls"),
      this.runLabel,
      make("label", {}, "Step", this.slider, this.stepName),
      make("label", {}, "Colour by", this.colourMenu),
      this.newestLink);

    addEventListener("hashchange", () => this.draw());
  }

  setRuns(runs) {
    this.runs = runs;
    this.draw();
  }

  // followSlider replaces the address, so that dragging does not fill the browser's history.
  followSlider() {
    const step = this.selection.run.steps[this.slider.value];
    location.replace(linkTo({ prompt: null, step }));
  }

  draw() {
    const selection = readSelection(this.runs, this.selection);
    const showsRollouts = this.selection?.step !== undefined;
    if (showsRollouts && isSameSelection(selection, this.selection)) {
      this.selection.run = selection.run; // it may have gained steps
    } else {
      this.selection = selection;
      fill(byID("rollouts"), drawSelection(selection));
    }
    this.updateControls();
  }

  updateControls() {
    const { run, step, by } = this.selection;

    // Filling the menu closes it, so that is done only when the runs have changed.
    const names = this.runs.map(({ name }) => name);
    const listed = [...this.runMenu.options].map(({ value }) => value);
    if (listed.join("\n") !== names.join("\n")) {
      fill(this.runMenu, names.map((name) => menuOption(name, name)));
    }
    this.runLabel.hidden = this.runs.length === 1;
    this.runMenu.value = run.name;
    this.colourMenu.value = by;

    this.slider.max = Math.max(0, run.steps.length - 1);
    this.slider.value = run.steps.findLastIndex((other) => other <= step);
    fill(this.stepName, step !== undefined && [bold(String(step)), faint(` (--where ${stepInFiles(run, step)})`)]);
    const newest = run.steps.at(-1);
    fill(this.newestLink, newest > step && link({ prompt: null, step: newest }, `newest: step ${newest}`));
  }
}
