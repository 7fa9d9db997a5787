const groupsAt = (run, step) => JSON.parse(run.rollouts.get(step));

// A prompt that is followed shows at most this many of its steps, evenly spaced.
const mostFollowed = 24;

function tint(row, at, by, scale) {
  if (by === "logprob") return `rgb(var(--odd) / ${Math.min(0.7, -(row.logprobs?.[at] ?? 0) / 7)})`;
  const advantage = by === "advantage" ? (row.advantages?.[at] ?? row.advantage ?? 0) : 0;
  return `rgb(var(${advantage > 0 ? "--good" : "--bad"}) / ${(0.35 * Math.abs(advantage)) / scale})`;
}

function completion(row, by, scale, [from, to] = [0, Infinity]) {
  const masked = new Set(row.masked);
  return make("div", { class: "text" }, (row.tokens ?? [row.text ?? ""]).slice(from, to).map((token, place) => {
    const at = from + place;
    const facts = { "log-probability": row.logprobs?.[at], advantage: row.advantages?.[at] };
    const title = Object.entries(facts).filter(([, value]) => value !== undefined).map((fact) => fact.join(" ")).join(", ");
    return make("span", masked.has(at) ? { class: "masked" } : { style: `background:${tint(row, at, by, scale)}`, title: title || false }, token);
  }));
}

function episode(row, by, scale) {
  return row.turns.map((turn) => make("div", { class: turn.role === "assistant" ? "turn" : "turn other" },
    make("div", { class: "faint" }, turn.role === "assistant" ? row.role ?? "policy" : turn.role, turn.reward !== undefined && ` · ${number(turn.reward)}`),
    turn.span && row.tokens ? completion(row, by, scale, turn.span) : make("div", { class: "text" }, turn.text ?? "")));
}

function rowView(row, by, scale) {
  const verdict = row.correct === undefined ? (row.reward === undefined ? "unscored" : "") : row.correct ? "correct" : "wrong";
  const facts = [
    row.advantage !== undefined && `advantage ${number(row.advantage)}`,
    row.finish && row.finish !== "stop" && ({ length: "cut off", turns: "out of turns" }[row.finish] ?? row.finish),
    row.dropped && "not trained on",
  ];
  return make("div", { class: "row" },
    make("div", {}, verdict && make("b", { class: verdict }, verdict + " "), row.reward !== undefined && `reward ${number(row.reward)}`,
      make("div", { class: "faint" }, facts.filter(Boolean).join(" · "))),
    make("div", {}, (row.turns ? episode : completion)(row, by, scale),
      make("div", { class: "faint" }, [row.extracted && `found ${row.extracted}`, row.reason].filter(Boolean).join(": "))));
}

function groupView(group, by, link) {
  const sizes = group.rows.flatMap((row) => row.advantages ?? [row.advantage ?? 0]).map(Math.abs);
  const scale = sizes.reduce((a, b) => Math.max(a, b), 1e-9);
  const rewards = group.rows.map((row) => row.reward).filter((reward) => reward !== undefined);
  return make("div", { class: "group" },
    make("div", { class: "head" },
      make("div", { class: "text" }, group.turns.map(([role, text]) => make("div", {}, role && make("span", { class: "faint" }, role + ": "), make("b", {}, text)))),
      make("div", {}, link, make("div", { class: "faint" },
        [group.answer && `answer ${group.answer.slice(0, 200)}`, rewards.length && `mean reward ${number(mean(rewards))}`].filter(Boolean).join(" · ")))),
    group.rows.map((row) => rowView(row, by, scale)));
}

function followed(run, prompt, by) {
  const steps = run.prompts[prompt];
  const count = Math.min(steps.length, mostFollowed);
  const shown = Array.from({ length: count }, (_, i) => steps[Math.round((i * (steps.length - 1)) / Math.max(1, count - 1))]);
  return [
    make("p", {}, `One prompt, in ${count} of the ${steps.length} steps that the page has of it. `, make("a", { href: linkTo({ prompt: null }) }, "Back to the step")),
    shown.flatMap((step) => groupsAt(run, step).filter((group) => group.prompt === prompt)
      .map((group) => groupView(group, by, make("a", { href: linkTo({ prompt: null, step }) }, `step ${step} (${stepInFiles(run, step)})`)))),
  ];
}

// selection reads the address. Where that names no run or step, the reader stays with what is shown.
function selection(runs, shown) {
  const { run: name = shown?.run.name, step: asked, prompt, by = "advantage" } = view();
  const run = runs.find((other) => other.name === name) ?? runs[Number(name)] ?? runs[0];
  const wanted = Number(asked ?? (run.name === shown?.run.name ? shown.step : undefined) ?? run.steps.at(-1));
  const step = run.steps.length ? closest(run.steps, (other) => Math.abs(other - wanted)) : undefined;
  return { run, wanted, step, by, prompt: Object.hasOwn(run.prompts, prompt) ? prompt : null };
}

function rolloutsView({ run, wanted, step, by, prompt }) {
  if (step === undefined) return make("p", { class: "note" }, ["There are none.", ...(run.notes ?? [])].join(" "));
  const follow = (group) => run.prompts[group.prompt].length > 1 &&
    make("a", { href: linkTo({ prompt: group.prompt, step }) }, `follow through ${run.prompts[group.prompt].length} steps`);
  const notes = [
    wanted !== step && !prompt && `The page has no rollouts of step ${wanted}, and these are of step ${step}.`,
    { advantage: "Green was made more likely, and red less.", logprob: "The stronger the colour, the less likely the token was." }[by],
    ...(run.notes ?? []),
  ];
  return [
    make("p", { class: "note" }, notes.filter(Boolean).join(" ")),
    prompt ? followed(run, prompt, by) : groupsAt(run, step).map((group) => groupView(group, by, follow(group))),
  ];
}

// browser returns a function that takes the runs as they now stand. The controls are made once, so that dragging
// the slider is not interrupted, and the rollouts are drawn again only when the reader asks for others.
function browser() {
  let runs = [];
  let shown = null;
  const option = (value, text) => make("option", { value }, text);
  const menu = (key, ...options) => make("select", { change: (event) => { location.hash = linkTo({ [key]: event.target.value }); } }, options);
  const runMenu = menu("run");
  const runLabel = make("label", {}, "Run", runMenu);
  const byMenu = menu("by", option("advantage", "advantage"), option("logprob", "log-probability"), option("none", "nothing"));
  const slider = make("input", { type: "range", min: 0, input: () => location.replace(linkTo({ prompt: null, step: shown.run.steps[slider.value] })) });
  const stepName = make("span", { id: "step" });
  const newest = make("span", {});
  fill(byID("controls"), runLabel, make("label", {}, "Step", slider, stepName), make("label", {}, "Colour by", byMenu), newest);

  const drawControls = ({ run, step, by }) => {
    if ([...runMenu.options].map(({ value }) => value).join("\n") !== runs.map(({ name }) => name).join("\n")) {
      fill(runMenu, runs.map(({ name }) => option(name, name)));
    }
    runLabel.hidden = runs.length === 1;
    runMenu.value = run.name;
    byMenu.value = by;
    slider.max = Math.max(0, run.steps.length - 1);
    slider.value = run.steps.findLastIndex((other) => other <= step);
    fill(stepName, step !== undefined && [make("b", {}, String(step)), make("span", { class: "faint" }, ` (--where ${stepInFiles(run, step)})`)]);
    const last = run.steps.at(-1);
    fill(newest, last > step && make("a", { href: linkTo({ prompt: null, step: last }) }, `newest: step ${last}`));
  };
  const choice = (selected) => JSON.stringify([selected.run.name, selected.wanted, selected.by, selected.prompt]);
  const draw = () => {
    const selected = selection(runs, shown);
    if (shown?.step !== undefined && choice(selected) === choice(shown)) {
      shown.run = selected.run;
    } else {
      shown = selected;
      fill(byID("rollouts"), rolloutsView(shown));
    }
    drawControls(shown);
  };
  addEventListener("hashchange", draw);
  return (current) => {
    runs = current;
    draw();
  };
}
