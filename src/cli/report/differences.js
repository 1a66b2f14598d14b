// What differed between the runs of a comparison.

const DIFFERENCES = [
  ["parameters", "Parameters"],
  ["options", "Options"],
  ["code", "Code"],
  ["packages", "Packages"],
];

const folded = (title, text) => text && element("details", {}, element("summary", {}, title), element("pre", {}, text));

// `colourOf` gives a part's colour in the charts, or false.
function differencesSection(report, colourOf) {
  if (!report.differences) return null;
  const { parts, differences } = report;
  const head = element("tr", {}, element("th", {}), parts.map((part) => element("th", {}, colourOf(part), part.name)));
  const row = ({ name, values }) => {
    const cell = (value) => element("td", { title: value, class: value === values[0] ? null : "other" }, value ?? "–");
    return element("tr", {}, element("td", { title: name }, name), values.map(cell));
  };
  const groups = DIFFERENCES.filter(([key]) => differences[key].length).map(([key, title]) => {
    const heading = element("tr", {}, element("td", { class: "group", colspan: parts.length + 1 }, title));
    return element("tbody", {}, heading, differences[key].map(row));
  });
  const alike = DIFFERENCES.filter(([key]) => !differences[key].length).map(([, title]) => title.toLowerCase());
  return section(
    "differences",
    "What differed",
    alike.length > 0 && soft(`No difference is known in ${new Intl.ListFormat("en", { type: "disjunction" }).format(alike)}`),
    groups.length > 0 && element("div", { class: "scroll" }, element("table", {}, element("thead", {}, head), groups)),
    differences.commit_diffs.map((diff, i) => folded(`Commits from ${parts[0].name} to ${parts[i].name}`, diff)),
  );
}
