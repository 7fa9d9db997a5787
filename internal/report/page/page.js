// The entry point. It draws the page from the JSON in it, and under --watch keeps it up to date.

const POLL_INTERVAL_MS = 1000;
const VERSION_TIMEOUT_MS = 10_000;
// The server has to read all the runs again before it can answer.
const PAGE_TIMEOUT_MS = 300_000;

// readReport returns the data of a page, either this page or a newer page from the server. pageData in page.go
// defines it. Each run also gets its rollouts by step, which stay as text until they are shown.
function readReport(page) {
  const report = JSON.parse(page.getElementById("data").textContent);
  for (const [index, run] of report.runs.entries()) {
    run.steps ??= [];
    run.rollouts = new Map();
    for (const step of run.steps) {
      run.rollouts.set(step, page.getElementById(`rollouts-${index}-${step}`).textContent);
    }
  }
  return report;
}

const rolloutBrowser = new RolloutBrowser();
// This is the version of the runs that the page shows. It is empty for a page that was opened from a file.
let shownVersion = "";

function show(page) {
  const report = readReport(page);
  shownVersion = report.version;
  drawOverview(report);
  rolloutBrowser.setRuns(report.runs);
}

// showNewer shows a newer page. If the reader is at the rollouts, they stay in place whatever grows above them.
function showNewer(page) {
  const rolloutsTop = () => byID("browser").getBoundingClientRect().top;
  const topBefore = rolloutsTop();
  document.title = page.title;
  show(page);
  if (scrollY > 0 && topBefore < innerHeight / 2) {
    scrollBy(0, rolloutsTop() - topBefore);
  }
}

async function fetchText(path, timeout) {
  const response = await fetch(path, { signal: AbortSignal.timeout(timeout) });
  return { ok: response.ok, text: await response.text() };
}

// poll asks the server whether the runs have changed, and then schedules itself again.
async function poll(lastHeard) {
  let problem = "";
  try {
    const version = await fetchText("/version", VERSION_TIMEOUT_MS);
    lastHeard = new Date();
    if (version.text !== shownVersion) {
      const page = await fetchText("/", PAGE_TIMEOUT_MS);
      if (page.ok) {
        showNewer(new DOMParser().parseFromString(page.text, "text/html"));
      } else {
        problem = `The server cannot read the runs: ${page.text.trim()}.`;
      }
    }
  } catch {
    problem = "The server does not answer, so this page may be out of date.";
  }
  byID("status").className = problem ? "stale" : "faint";
  fill(byID("status"), `${problem || "Live."} Last heard from the server at ${lastHeard.toLocaleTimeString()}.`);
  setTimeout(poll, POLL_INTERVAL_MS, lastHeard);
}

show(document);
if (shownVersion) poll(new Date());
