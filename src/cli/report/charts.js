// Line charts of curves and of utilisation.

const cssValue = (name) => getComputedStyle(document.documentElement).getPropertyValue(name).trim();
const ROUND_SECONDS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400, 21600, 43200, 86400];

function dataset(line, isAlone) {
  const colour = cssValue(`--c${line.colour % 10}`);
  return {
    label: line.label,
    data: line.points.map(([x, y]) => ({ x, y })),
    borderColor: colour,
    backgroundColor: isAlone ? `${colour}22` : colour,
    fill: isAlone && "start",
    borderWidth: 2,
    borderJoinStyle: "round",
    pointRadius: line.points.length < 3 ? 3 : 0,
    clip: 4,
  };
}

// `lines` have a label, a colour's number and [x, y] points. `axis` names x; without one, x is seconds and y percent.
function lineChart(title, lines, axis, hasLegend) {
  const canvas = element("canvas", { role: "img", "aria-label": title });
  const [formatX, formatY] = axis ? [quantity, quantity] : [duration, (value) => `${Math.round(value)}%`];
  const end = Math.max(...lines.map((line) => line.points.at(-1)?.[0] ?? 0));
  const stepSize = axis ? undefined : ROUND_SECONDS.find((step) => end / step < 7);
  const grid = { color: cssValue("--line"), borderColor: cssValue("--line"), drawTicks: false };
  Chart.defaults.color = cssValue("--soft");
  Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
  const options = {
    animation: false,
    maintainAspectRatio: false,
    interaction: { mode: "nearest", axis: "x", intersect: false },
    scales: {
      x: {
        type: "linear",
        bounds: axis ? "ticks" : "data",
        min: axis ? undefined : 0,
        grid: { ...grid, display: false },
        title: { display: Boolean(axis), text: axis, padding: 0 },
        ticks: { callback: formatX, stepSize, maxTicksLimit: 8, maxRotation: 0, padding: 6 },
      },
      y: {
        ...(axis ? {} : { min: 0, max: 100 }),
        grid: { ...grid, drawBorder: false },
        ticks: { callback: formatY, maxTicksLimit: 6, padding: 8 },
      },
    },
    plugins: {
      legend: { display: hasLegend, position: "bottom", labels: { boxWidth: 7, boxHeight: 7, usePointStyle: true } },
      tooltip: {
        boxPadding: 4,
        callbacks: {
          title: ([item]) => `${axis ?? "after"} ${formatX(item.parsed.x)}`,
          label: (item) => `${item.dataset.label}: ${formatY(item.parsed.y)}`,
        },
      },
    },
  };
  const datasets = lines.map((line) => dataset(line, lines.length === 1));
  queueMicrotask(() => new Chart(canvas, { type: "line", data: { datasets }, options })); // once it has its size
  return element("figure", {}, element("h3", {}, title), element("div", { class: "plot" }, canvas));
}

// A chart for each metric, with a line for each of `parts` that logged it.
function curveCharts(parts, names, hasLegend) {
  return names.flatMap((name) => {
    const found = parts
      .map((part, colour) => ({ label: part.label, colour, ...part.curves.find((curve) => curve.name === name) }))
      .filter((line) => line.points);
    return found.length ? [lineChart(name, found, found[0].axis, hasLegend)] : [];
  });
}

function usageCharts(usage, prefix) {
  const line = (label, colour, values) => ({ label, colour, points: usage.seconds.map((at, i) => [at, values[i]]) });
  const ofDevices = (key) => usage.devices.map((device, i) => line(`device ${device.index}`, i, device[key]));
  const host = ["CPU", "memory", "disk"].map((name, i) => line(name, i, usage[`${name.toLowerCase()}_percent`]));
  const charts = [
    ["Devices busy", ofDevices("busy_percent"), false],
    ["Device memory", ofDevices("memory_percent"), false],
    ["CPU, memory and disk", host, true],
  ];
  return charts
    .filter(([, lines]) => lines.some(({ points }) => points.some(([, y]) => y !== null)))
    .map(([title, lines, hasLegend]) => lineChart(prefix + title, lines, undefined, hasLegend));
}

// Idle devices hide behind each other in a line chart. Here each has a strip, the deeper in colour the busier it was.
function deviceStrips(usage, prefix) {
  const strip = ({ index, busy_percent: loads }, i) => {
    const known = loads.filter((load) => load !== null);
    const stop = (load, at) => {
      const [from, to] = [at, at + 1].map((edge) => `${(100 * edge) / loads.length}%`);
      return `color-mix(in srgb, var(--c${i % 10}) ${load ?? 0}%, transparent) ${from} ${to}`;
    };
    const style = `background: linear-gradient(to right, ${loads.map(stop)})`;
    return [
      soft([swatch(i % 10), `${prefix}device ${index}`]),
      element("div", { class: "lane" }, element("i", { class: "load", style })),
      soft(known.length ? `${Math.round(sum(known) / known.length)}% busy` : "unknown"),
    ];
  };
  return usage.devices.length > 0 && element("div", { class: "lanes" }, usage.devices.map(strip));
}
