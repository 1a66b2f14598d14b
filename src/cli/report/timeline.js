// A lane for each machine, trial or stage, and under them what each phase took and cost.

const PHASES = new Map([
  ["prepare", ["Prepare", 9]],
  ["launch", ["Launch", 4]],
  ["connect", ["Connect", 5]],
  ["upload", ["Upload", 2]],
  ["pull", ["Pull image", 6]],
  ["run", ["Job", 0]],
  ["serve", ["Serving trials", 9]],
  ["wait", ["Wait", 8]],
  ["collect", ["Collect", 1]],
  ["release", ["Release", 3]],
  ["other", ["Other", 9]],
]);
const phaseOf = (name) => PHASES.get(name) ?? [name, 9];

function laneCells(lane, end, isPaid) {
  const bars = lane.phases.map((span) => {
    const [label, colour] = phaseOf(span.phase);
    const place = `left: ${(100 * span.from) / end}%; width: ${(100 * span.seconds) / end}%`;
    const title = `${label}: ${duration(span.seconds)}${isPaid ? `, ${dollars(span.cost_usd)}` : ""}`;
    return element("i", { title, style: `${place}; background: var(--c${colour})` });
  });
  const total = isPaid ? dollars(lane.cost_usd) : duration(sum(lane.phases.map((span) => span.seconds)));
  return [soft(lane.label), element("div", { class: "lane" }, bars), soft(total)];
}

function timelineSection(report) {
  const lanes = report.timeline;
  if (!lanes?.length) return null;
  const isPaid = report.cost_usd !== 0;
  const end = Math.max(0.001, ...lanes.map(({ phases }) => phases.at(-1).from + phases.at(-1).seconds));
  const ends = element("div", { class: "ends" }, soft("0s"), soft(duration(end / 2)), soft(duration(end)));
  const cells = [...lanes.map((lane) => laneCells(lane, end, isPaid)), soft(""), ends, soft("")];
  const rank = ({ phase }) => [...PHASES.keys()].indexOf(phase);
  const totals = [...report.phases].sort((a, b) => rank(a) - rank(b)).map(({ phase, seconds, cost_usd }) => {
    const [label, colour] = phaseOf(phase);
    const time = phase === "other" ? "gaps, minimum" : duration(seconds);
    const attributes = { style: `border-color: var(--c${colour})` };
    return isPaid ? figure(label, dollars(cost_usd), time, attributes) : figure(label, time, "", attributes);
  });
  return section(
    "timeline",
    "Timeline",
    lanes.length > 1 && soft("Totals are of all lanes together"),
    element("div", { class: lanes.length > 1 ? "lanes" : "lanes one" }, cells),
    element("dl", { class: "phases" }, totals),
  );
}
