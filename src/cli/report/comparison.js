// The table of trials, stages or runs.

const MOST_CURVES = 10;
const PART_WORDS = { sweep: "Trial", pipeline: "Stage", comparison: "Run" };
const metricOf = (part, name) => part.metrics.find((metric) => metric.name === name)?.value ?? null;

// `better` is 1 where more is better, -1 where less is, and 0 where nobody knows.
function comparisonColumns(report) {
  const { parts } = report;
  const number = (title, value, format, better) => ({ title, value, format, better, isNumber: true });
  const parameter = (name) => ({ title: name, value: (part) => part.params[name], format: String });
  const target = { title: "On", value: (part) => part.on, format: String };
  const values = { title: "Values", value: (part) => Object.entries(part.params).map((pair) => pair.join("=")).join(" ") || null, format: String };
  const metric = ({ name, better }) => number(name, (part) => metricOf(part, name), quantity, better);
  const columns = [
    { title: PART_WORDS[report.kind], value: (part) => parts.indexOf(part), isName: true },
    ...(report.kind === "sweep" ? report.parameters.map(parameter) : [target, values]),
    ...report.metrics.filter(({ is_side }) => !is_side).map(metric),
    { title: "State", value: (part) => part.state, format: stateBadge },
    number("Step", (part) => (parts.every((each) => each.step === parts[0].step) ? null : part.step), quantity, 0),
    number("Time", (part) => part.seconds, duration, 0),
    number("Saved", (part) => part.saved_seconds, duration, 0),
    number("Speed-up", (part) => part.speedup, (factor) => `${factor.toFixed(2)}×`, 1),
    number("Idle", (part) => part.idle_share, percent, 0),
    number("Cost", (part) => (report.cost_usd === 0 ? null : part.cost_usd), dollars, 0),
  ];
  return columns.filter((column) => parts.some((part) => column.value(part) !== null));
}

// Rows without a value come last in either direction.
function sortedParts(parts, column, direction) {
  const compare = (a, b) => (Number.isNaN(a - b) ? String(a).localeCompare(b, "en", { numeric: true }) : a - b);
  return [...parts].sort((first, second) => {
    const [a, b] = [column.value(first), column.value(second)];
    return a === null || b === null ? (a === null) - (b === null) : direction * compare(a, b);
  });
}

// `view` is what the reader chose; `change` takes some new fields for it.
function comparisonTable(report, columns, view, change) {
  const isContest = report.kind !== "pipeline";
  const finished = report.parts.filter((part) => part.state === "succeeded");
  const bests = columns.map((column) => {
    const best = isContest && column.better && sortedParts(finished, column, -column.better)[0];
    return best ? column.value(best) : null;
  });
  const heading = (column) => {
    const isSorted = column === view.column;
    const click = () => change({ column, direction: isSorted ? -view.direction : -column.better || 1 });
    const order = view.direction > 0 ? "ascending" : "descending";
    const attributes = { class: column.isNumber ? "number" : null, "aria-sort": isSorted ? order : null };
    return element("th", attributes, element("button", { click }, column.title));
  };
  const row = (part, rank) => {
    const cells = columns.map((column, i) => {
      const value = column.value(part);
      const colour = rank < MOST_CURVES && part.curves.length > 0 && swatch(rank);
      if (column.isName) return element("td", {}, element("button", {}, colour, part.name));
      const classes = [column.isNumber && "number", value !== null && value === bests[i] && "best"];
      return element("td", { class: classes.filter(Boolean).join(" ") }, value === null ? "–" : column.format(value));
    });
    return element("tr", { "aria-current": part === view.part ? "true" : null, click: () => change({ part }) }, cells);
  };
  const head = element("thead", {}, element("tr", {}, columns.map(heading)));
  const rows = sortedParts(report.parts, view.column, view.direction).map(row);
  return element("table", {}, head, element("tbody", {}, rows));
}
