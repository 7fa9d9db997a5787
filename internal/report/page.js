const { runs, version } = JSON.parse(document.getElementById("data").textContent);
const families = [...new Set(runs.map((run) => run.family))].map((name) => runs.filter((run) => run.family === name));
const fill = (id, ...children) => document.getElementById(id).append(...children.flat(2).filter(Boolean));

fill("legend", families.map((members, i) => make("li", {}, swatch(i), make("b", {}, members.map((run) => run.name).join(", ")),
  make("span", { class: "faint" }, " " + members[0].about + (members.length > 1 ? `; the mean and range of ${members.length} seeds` : "")))));

const troubled = runs.flatMap((run) => (run.troubles ?? []).map((trouble) =>
  make("div", { class: "trouble" }, runs.length > 1 && `${run.name}: `, make("b", {}, trouble.sign), " " + trouble.advice)));
fill("troubles", troubled.length ? troubled : make("p", { class: "note" }, "The last steps show none of the usual signs of trouble."));

const heldOut = runs.find((run) => run.heldOut)?.heldOut;
const lastStep = Math.max(1, ...runs.flatMap((run) => Object.values(run.curves).map((curve) => curve.at(-1)[0])));
const pick = (step) => {
  location.hash = linkTo({ prompt: null, step });
  document.getElementById("controls").scrollIntoView();
};
fill("charts", [
  ["Reward", "reward"], [`Held-out ${heldOut}`, "held-out", heldOut?.startsWith("pass@")], ["Accuracy in training", "accuracy", true], ["Entropy", "entropy"],
  ["Length in tokens", "completions/mean_length"], ["Length in characters", "characters"], ["Cut off", "completions/clipped_ratio", true],
  ["Flat groups", "frac_reward_zero_std", true], ["KL from the base", "kl"], ["Sampler's gap", "logprob_gap"], ["Gradient norm", "grad_norm"],
  ["Tokens a second", "tokens_per_second"],
].map(([title, name, isShare]) => chart(title, name, isShare, families, lastStep, pick)));

const timed = runs.filter((run) => run.times);
const stages = [...new Set(timed.flatMap((run) => run.times.map((time) => time.stage)))];
const total = (run) => run.times.reduce((sum, time) => sum + time.seconds, 0);
fill("times", timed.length > 0 && make("h2", {}, "Seconds in a step"), timed.map((run) => [
  runs.length > 1 && make("div", {}, run.name),
  make("div", { class: "bar", style: `width:${(100 * total(run)) / Math.max(...timed.map(total))}%` },
    run.times.map((time) => make("span", { title: time.stage, style: `flex:${time.seconds / total(run)} 0 0;background:${colour(stages.indexOf(time.stage))}` }))),
  make("div", { class: "stages" }, run.times.map((time) => make("span", {}, swatch(stages.indexOf(time.stage)), `${time.stage} ${number(time.seconds)}`))),
]));

browser(runs);

if (version) {
  setInterval(async () => {
    const now = await fetch("/version").then((reply) => (reply.ok ? reply.text() : version), () => version);
    if (now !== version) location.reload();
  }, 3000);
}
