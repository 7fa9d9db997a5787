// The browser's state is in the address, so a view can be linked to, and survives a reload.
const view = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const linkTo = (changes) => "#" + new URLSearchParams(Object.entries({ ...view(), ...changes }).filter(([, value]) => value !== null));
const groupsAt = (run, step) => JSON.parse(document.getElementById(`rollouts-${run}-${step}`).textContent);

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

function followed(run, index, prompt, by) {
  const steps = run.prompts[prompt];
  const count = Math.min(steps.length, mostFollowed);
  const shown = Array.from({ length: count }, (_, i) => steps[Math.round((i * (steps.length - 1)) / Math.max(1, count - 1))]);
  return [
    make("p", {}, `One prompt, in ${count} of the ${steps.length} steps that the page has of it. `, make("a", { href: linkTo({ prompt: null }) }, "Back to the step")),
    shown.flatMap((step) => groupsAt(index, step).filter((group) => group.prompt === prompt)
      .map((group) => groupView(group, by, make("a", { href: linkTo({ prompt: null, step }) }, `step ${step}`)))),
  ];
}

function selection(runs) {
  const { run: wanted, step, prompt, by = "advantage" } = view();
  const index = runs[wanted]?.name ? Number(wanted) : 0;
  const steps = runs[index].steps ?? [];
  const distance = (at) => Math.abs(steps[at] - Number(step ?? Infinity));
  let at = steps.length - 1;
  steps.forEach((_, i) => { if (distance(i) < distance(at)) at = i; });
  return { index, run: runs[index], steps, at, by, prompt: Object.hasOwn(runs[index].prompts, prompt) ? prompt : null };
}

// The controls are made once, so that dragging the slider is not interrupted.
function browser(runs) {
  const menu = (key, options) => make("select", { change: (event) => { location.hash = linkTo({ [key]: event.target.value }); } },
    options.map(([value, text]) => make("option", { value }, text)));
  const runMenu = menu("run", runs.map((run, i) => [i, run.name]));
  const byMenu = menu("by", [["advantage", "advantage"], ["logprob", "log-probability"], ["none", "nothing"]]);
  const slider = make("input", { type: "range", min: 0, input: () => location.replace(linkTo({ prompt: null, step: selection(runs).steps[slider.value] })) });
  const stepName = make("b", {});
  document.getElementById("controls").append(
    runs.length > 1 ? make("label", {}, "Run", runMenu) : "", make("label", {}, "Step", slider, stepName), make("label", {}, "Colour by", byMenu));

  const draw = () => {
    const { index, run, steps, at, by, prompt } = selection(runs);
    Object.assign(slider, { max: Math.max(0, steps.length - 1), value: at });
    [runMenu.value, byMenu.value, stepName.textContent] = [index, by, steps[at] ?? ""];
    const follow = (group) => run.prompts[group.prompt].length > 1 &&
      make("a", { href: linkTo({ prompt: group.prompt, step: steps[at] }) }, `follow through ${run.prompts[group.prompt].length} steps`);
    const key = { advantage: "Green was made more likely, and red less.", logprob: "The stronger the colour, the less likely the token was." }[by];
    document.getElementById("rollouts").replaceChildren(make("div", {},
      make("p", { class: "note" }, [at < 0 ? "There are none." : key, ...(run.notes ?? [])].filter(Boolean).join(" ")),
      prompt ? followed(run, index, prompt, by) : at >= 0 && groupsAt(index, steps[at]).map((group) => groupView(group, by, follow(group)))));
  };
  addEventListener("hashchange", draw);
  draw();
}
