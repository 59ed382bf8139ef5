// The GPU work that may have failed, under the lines of code that launched it.
function operationView({ full_name, graph_launch, stack }, facts) {
  return [
    full_name && html("code.full-name", full_name),
    html("p.faint", facts.filter(Boolean).join(" · ")),
    graph_launch && html("p", "Part of a CUDA graph. It was captured here:"),
    stackView(stack),
    graph_launch && disclosure("more", "Where the graph was replayed", () => stackView(graph_launch)),
  ];
}

function kernelRow(group) {
  const { label, count, size, stream, reasons, related, details } = group;
  const facts = [count > 1 && `${numberText(count)} times`, size, stream].filter(Boolean).join(" · ");
  const summary = [
    html("span.kernel", html("strong", label), html("span.faint", facts), reasons.map((text) => html("span.badge.odd", text))),
    related.map((each) => lineView(each.line, each.relation)),
  ];
  return disclosure("row", summary, () => html("div.inside", operationView(group, [details])));
}

// Neighbours that share a line go under it. The order is a ranking, so it is kept.
function underTheirLines(groups) {
  const startsLine = (index) => groups[index].line.place !== groups[index - 1]?.line.place;
  return groups.map((group, index) => [startsLine(index) && html("div.launcher", lineView(group.line)), kernelRow(group)]);
}

function lineRow({ line, work }, groups) {
  const own = groups.filter((group) => group.line.place === line.place);
  return disclosure("row.by-line", [lineView(line), html("span.faint", work)], () =>
    html("div.nested", own.length > 0 ? own.map(kernelRow) : html("p.note", "gpushim report --full lists this line's kernels.")),
  );
}

function suspectsSection() {
  const { title, heading, groups, left_out, lines_heading, lines, graph_launches, notes } = report.suspects;
  if (groups.length + notes.length === 0) return null;
  const featured = groups.filter((group) => group.is_featured);
  const listed = new Set(lines.map(({ line }) => line.place));
  const others = groups.filter((group) => !group.is_featured && !listed.has(group.line.place));
  const firstAt = (group) => others.findIndex((each) => each.line.place === group.line.place);
  const othersByLine = () => underTheirLines([...others].sort((a, b) => firstAt(a) - firstAt(b)));
  return section(
    "suspects",
    { label: title, lead: heading },
    featured.length > 0 && html("div.rows.featured", underTheirLines(featured)),
    lines.length > 0 && [html("p.caption", lines_heading), html("div.rows.window-lines", lines.map((each) => lineRow(each, groups)))],
    others.length > 0 && disclosure("more.others", `${counted(others.length, "other kernel")} in the queue`, () => html("div.rows", othersByLine())),
    left_out > 0 && html("p.note", `${counted(left_out, "more kernel")} did not fit on this page; gpushim report --full lists all.`),
    graph_launches.map(noteView),
    notes.map(noteView),
  );
}
