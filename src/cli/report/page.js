// Lays out the page from the data that `rrun report --json` prints.

const report = JSON.parse(document.getElementById("data").textContent);
const isSeries = report.kind in PART_WORDS;
const isComparison = report.kind === "comparison";
const columns = comparisonColumns(report);
const leadMetric = report.metrics.find((metric) => metric.ranks);
const view = { column: columns[0], direction: 1 };
if (report.kind === "sweep" && leadMetric) {
  view.column = columns.find((column) => column.isNumber && column.title === leadMetric.name);
  view.direction = -leadMetric.better;
}
const rankedParts = () => sortedParts(report.parts, view.column, view.direction);
const hasOutput = (part) => part.stdout || part.stderr || part.usage.length;
view.part = report.parts.find((part) => part.problems.length) ?? rankedParts().find(hasOutput) ?? report.parts[0];

function header() {
  if (isComparison) {
    const ids = element("p", { class: "soft" }, report.parts.map(({ id }) => id).join(" · "));
    return element("header", {}, element("h1", {}, `Comparison of ${report.name}`), ids);
  }
  const launched = new Date(report.created_at).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  const status = report.exit_code ? `exit status ${report.exit_code}` : "";
  const facts = [`${report.kind} ${report.id}`, report.machine, report.image, launched, status].filter(Boolean);
  return element(
    "header",
    {},
    element("div", { class: "row" }, element("h1", {}, report.name), stateBadge(report.state)),
    element("p", { class: "soft" }, facts.join(" · ")),
    report.command && element("code", {}, report.command),
  );
}

function metricFigure() {
  const metric = leadMetric ?? report.metrics.find(({ is_side }) => !is_side);
  const having = report.parts.filter((part) => metric && metricOf(part, metric.name) !== null);
  if (!having.length) return null;
  const best = having.findLast((part) => part.is_best);
  if (best) return figure(`Best ${metric.name}`, quantity(metricOf(best, metric.name)), best.label);
  return report.kind === "sweep" || isComparison ? null : figure(metric.name, quantity(metricOf(having.at(-1), metric.name)), "last");
}

function savingsFigure() {
  const stopped = report.parts.filter(({ saved_seconds }) => saved_seconds !== null);
  const [seconds, usd] = ["saved_seconds", "saved_usd"].map((key) => sum(stopped.map((part) => part[key] ?? 0)));
  const note = `${usd ? `${dollars(usd)}, ` : ""}by stopping ${stopped.length} early`;
  return stopped.length > 0 && figure("Saved, about", duration(seconds), note);
}

function figures() {
  const { waste, parts } = report;
  if (isComparison) {
    const costs = parts.map(({ cost_usd }) => cost_usd);
    const cost = figure("Cost", dollars(costs.includes(null) ? null : sum(costs)), "of all together");
    const time = figure("Time", duration(sum(parts.map(({ seconds }) => seconds))), "in their jobs");
    return element("dl", { class: "figures" }, cost, time, metricFigure());
  }
  const bound = report.cost_is_upper_bound ? "at most" : "estimated";
  const job = report.phases.find(({ phase }) => phase === "run");
  const done = parts.filter(({ state }) => ["succeeded", "cached"].includes(state)).length;
  return element(
    "dl",
    { class: "figures" },
    figure("Cost", dollars(report.cost_usd), report.cost_usd === 0 ? "your own machine" : bound),
    figure("Time", duration(report.seconds), job && `${duration(job.seconds)} in ${isSeries ? "jobs" : "the job"}`),
    waste && figure("Devices idle", percent(waste.idle_share), waste.idle_usd && dollars(waste.idle_usd)),
    isSeries && figure(`${PART_WORDS[report.kind]}s`, `${done} of ${parts.length}`, "succeeded"),
    savingsFigure(),
    metricFigure(),
  );
}

function diagnosisSection() {
  const MOST = 8;
  const named = (part) => part.problems.map((problem) => ({ ...problem, cause: `${part.name}: ${problem.cause}` }));
  const problems = [...(report.problems ?? []), ...(isSeries ? report.parts.flatMap(named) : [])];
  const paragraph = ({ cause, cure }) => element("p", {}, element("b", {}, cause), cure && sentence(`\n${cure}`));
  const more = problems.length > MOST && soft(`and ${problems.length - MOST} more`);
  return problems.length > 0 && section("diagnosis", "What went wrong", more, problems.slice(0, MOST).map(paragraph));
}

function wasteSection() {
  const advice = (report.waste?.advice ?? []).map((line) => element("p", {}, sentence(line)));
  return advice.length > 0 && section("waste", "Idle devices", null, advice);
}

function comparisonSection() {
  if (!isSeries) return null;
  const table = element("div", { class: "scroll" }, comparisonTable(report, columns, view, draw));
  const hint = soft("Choose a heading to sort, and a row to see its log");
  return section("comparison", `${PART_WORDS[report.kind]}s`, hint, table);
}

function metricsSection() {
  const shown = rankedParts().slice(0, MOST_CURVES);
  const hasMainCurves = report.curves.some(({ is_side }) => !is_side);
  const names = report.curves.filter(({ is_side }) => !(is_side && isSeries && hasMainCurves)).map(({ name }) => name);
  const charts = curveCharts(shown, names, false);
  const legend = shown.map((part, rank) => part.curves.length > 0 && soft([swatch(rank), part.label]));
  const finals = isSeries ? [] : report.metrics.map(({ name }) => figure(name, quantity(metricOf(shown[0], name))));
  if (!charts.length && !finals.length) return null;
  return section(
    "metrics",
    "Metrics",
    shown.length < report.parts.length && soft(`The table's first ${MOST_CURVES}`),
    finals.length > 0 && element("dl", { class: "finals" }, finals),
    charts.length > 0 && element("div", { class: "charts" }, charts),
    isSeries && element("div", { class: "row" }, legend),
  );
}

function partChooser() {
  const option = (part) => element("option", { selected: part === view.part ? "" : null }, part.label);
  const change = (event) => draw({ part: report.parts[event.target.selectedIndex] });
  return isSeries && element("select", { change, "aria-label": PART_WORDS[report.kind] }, report.parts.map(option));
}

function usageSection() {
  if (!report.parts.some((part) => part.usage.length)) return null;
  const machines = view.part.usage.map((usage) => {
    const prefix = usage.node === null ? "" : `Node ${usage.node}: `;
    return [deviceStrips(usage, prefix), element("div", { class: "charts" }, usageCharts(usage, prefix))];
  });
  return section("usage", "Utilisation", partChooser(), machines.length ? machines : soft("It has no samples."));
}

function whatRanSection() {
  const { ran } = view.part;
  if (!ran) return null;
  // A number stands for the part that has the same.
  const shared = (key) => (typeof ran[key] === "number" ? report.parts[ran[key]].ran[key] : ran[key]);
  const lines = (object, write) => Object.entries(object ?? {}).map(write).join("\n");
  const facts = [
    ran.git && `commit ${ran.git.commit}${ran.git.branch ? ` on ${ran.git.branch}` : ""}`,
    ran.git?.dirty && "with uncommitted changes",
    ran.image_digest && `image ${ran.image_digest}`,
    ran.resumed_from && `resumed from run ${ran.resumed_from}`,
  ];
  return section(
    "ran",
    "What ran",
    partChooser(),
    element("p", { class: "soft" }, facts.filter(Boolean).join(" · ")),
    folded("Job", lines(ran.job, ([key, value]) => `${key}: ${JSON.stringify(value)}`)),
    folded("Packages", lines(shared("packages"), ([name, version]) => `${name}==${version}`)),
    folded("Uncommitted changes", shared("diff")),
  );
}

function logSection() {
  const streams = ["stdout", "stderr"].filter((name) => view.part[name]);
  const box = (name) => element("div", {}, element("h3", {}, name), element("pre", { tabindex: 0 }, view.part[name]));
  const body = streams.length ? streams.map(box) : soft("It printed nothing.");
  return section("log", "End of the log", partChooser(), body);
}

// The whole page is drawn anew after each choice, so the reader's place is carried over by hand.
function draw(choice = {}) {
  Object.assign(view, choice);
  const main = document.querySelector("main");
  const controls = () => [...main.querySelectorAll("button, select")];
  const focused = controls().indexOf(document.activeElement);
  const { scrollTop = 0, scrollLeft = 0 } = main.querySelector(".scroll") ?? {};
  for (const chart of Object.values(Chart.instances)) chart.destroy();
  const makers = [header, figures, diagnosisSection, wasteSection, comparisonSection, timelineSection];
  const colourOf = (part) => rankedParts().indexOf(part) < MOST_CURVES && swatch(rankedParts().indexOf(part));
  const differences = () => differencesSection(report, colourOf);
  const sections = [...makers, metricsSection, differences, usageSection, logSection, whatRanSection].map((make) => make(report));
  const credit = element("footer", {}, `Made by rrun ${report.version}. Charts by Chart.js.`);
  main.replaceChildren(...sections.filter(Boolean), credit);
  main.querySelector(".scroll")?.scrollTo(scrollLeft, scrollTop);
  controls()[focused]?.focus({ preventScroll: true });
  for (const log of main.querySelectorAll("#log pre")) log.scrollTop = log.scrollHeight;
}

document.title = `${report.name} · rrun ${report.kind} ${report.id ?? ""}`.trim();
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => draw());
draw();
