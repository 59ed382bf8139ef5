// The verdict and the tables, and the order of the page.
const subject = report.processes[report.subject];
const isHealthy = report.verdict.cause === "none";

function masthead() {
  const began = new Date(report.began_unix_ms).toISOString().slice(0, 19).replace("T", " ");
  const facts = [
    subject.rank !== undefined && `rank ${subject.rank}`,
    `pid ${subject.pid}${subject.host && ` on ${subject.host}`}`,
    `started ${began} UTC`,
  ];
  return html(
    "header.masthead",
    html("h1", html("span.name", subject.name), ` ${subject.ending} after ${subject.lasted}`),
    html("p.faint", facts.filter(Boolean).join(" · ")),
    html("code.command-line", report.command),
  );
}

function verdictCard() {
  const { cause, confidence, summary, evidence, ruled_out, advice } = report.verdict;
  const list = (title, sentences) =>
    sentences.length > 0 && html("div", html("h4", title), html("ul", sentences.map((each) => html("li", each))));
  const step = ({ text, command }) => {
    const code = html("code", command);
    return html("li", text, command && html("div.command", code, copyButton(code)));
  };
  const doubt = cause !== "unknown" && html("span.badge", confidence);
  return html(
    `section.verdict.${isHealthy ? "good" : "bad"}`,
    { id: "verdict" },
    !isHealthy && html("p.cause", cause.replaceAll("-", " "), doubt),
    html("p.summary", summary),
    html("div.columns", list("Evidence", evidence), list("Ruled out", ruled_out)),
    advice.length > 0 && html("div.advice", html("h4", "Next"), html("ul", advice.map(step))),
  );
}

function figures() {
  const figure = (value, label) => html("div.card", html("b", value), html("span.faint", label));
  const peak = report.process_count > 1 ? "peak GPU memory of this process" : "peak GPU memory";
  return html(
    "div.figures",
    figure(numberText(subject.launches), subject.launches === 1 ? "launch" : "launches"),
    figure(numberText(report.activity.total_calls), "calls to the driver"),
    figure(report.activity.waited, "waiting for the GPU"),
    figure(bytesText(subject.peak), peak),
  );
}

function momentsSection() {
  const row = ({ title, text, stack, log }) =>
    disclosure("row", [html("span.what", html("strong.plain", title), html("span.size", text)), placeView(stack)], () =>
      html("div.inside", log.length > 0 && [html("h4", "The driver's log"), html("pre", log.join("\n"))], stackView(stack)),
    );
  return report.moments.length > 0 && section("where", "Where the program was", null, html("div.rows", report.moments.map(row)));
}

function ranksSection() {
  if (report.process_count < 2) return null;
  const nameOf = (each) => (each.rank === undefined ? `pid ${each.pid}` : `rank ${each.rank}`);
  const kindOf = (each) => {
    if (each === subject && !isHealthy) return "first";
    if (each.failed || each.cause !== "none") return "failed";
    return each.running ? "running" : "finished";
  };
  const details = (each) => [
    html("strong", `${each.name}, ${nameOf(each)}`),
    html("div", `${each.ending} after ${each.lasted}`),
    html("div.faint", `${counted(each.launches, "launch", "launches")} · peak ${bytesText(each.peak)} · ${each.trace}`),
  ];
  const grouped = (keyOf) => {
    const groups = new Map();
    for (const each of report.processes) groups.set(keyOf(each), [...(groups.get(keyOf(each)) ?? []), each]);
    return [...groups.values()];
  };
  const tile = (each) => withTooltip(html(`span.tile.${kindOf(each)}`, each.rank ?? each.pid), () => details(each));
  const host = (group) => html("div.host", html("span.faint", group[0].host), html("div", group.map(tile)));
  const range = (values, text) => [...new Set([Math.min(...values), Math.max(...values)].map(text))].join(" to ");
  const fate = (group) => [
    [html(`i.tile.${kindOf(group[0])}`), group.length > 1 ? counted(group.length, "process", "processes") : nameOf(group[0])],
    group[0].ending,
    kindOf(group[0]) === "first" ? `${report.verdict.cause} (this report)` : group[0].cause,
    range(group.map((each) => each.launches), numberText),
    range(group.map((each) => each.peak), bytesText),
  ];
  const fates = grouped((each) => [kindOf(each), each.ending, each.cause].join());
  fates.sort((a, b) => b.includes(subject) - a.includes(subject));
  const shown = report.processes.length < report.process_count ? `, of which ${numberText(report.processes.length)} are shown` : "";
  return section(
    "ranks",
    report.processes.some((each) => each.rank !== undefined) ? "Ranks" : "Processes",
    `${counted(report.process_count, "process", "processes")}${shown}. The rest of this page is about ${nameOf(subject)}.`,
    html(
      "div.card",
      html("div.hosts", grouped((each) => each.host).map(host)),
      table(["Who", "Ending", "Its own cause", "Launches", "Peak memory"], fates.map(fate)),
    ),
  );
}

function activitySection() {
  const { kernels, lines, calls } = report.activity;
  const chart = (title, rows) => {
    const bar = ({ name, count }) =>
      html("li", { title: name }, html("i", { style: { width: percent(count, rows[0].count) } }), html("span", name), html("b", numberText(count)));
    return rows.length > 0 && html("div.card", html("h3", title), html("ol.bars", rows.map(bar)));
  };
  const charts = [chart("Kernels", kernels), chart("Lines that launch", lines), chart("Driver calls", calls)];
  return calls.length > 0 && section("activity", "Activity", "Counts over the whole run.", html("div.columns.three", charts));
}

function setupSection(textReport) {
  const cells = (rows) => rows.map((row) => row.cells);
  const error = (each) => [each.call, each.error, numberText(each.count), each.outcome, each.place];
  const more = (title, count, contents) =>
    count > 0 && disclosure("row", [html("span.what", html("strong.plain", title), html("span.faint", ` ${count}`))], () => html("div.inside", contents()));
  return section(
    "setup",
    "Libraries and versions",
    null,
    report.libraries.length > 0 && html("div.card.paths", table(["What", "Version", "Where"], cells(report.libraries))),
    html(
      "div.rows",
      more("Environment", report.variables.length, () => table(["Variable", "Value", ""], cells(report.variables))),
      more("Calls that returned errors", report.errors.length, () =>
        table(["Call", "Error", "Times", "Outcome", "Line"], report.errors.map(error)),
      ),
      disclosure("row", html("span.what", html("strong.plain", "This report as text")), () =>
        html("div.inside.text-report", copyButton(textReport), textReport),
      ),
    ),
  );
}

function render() {
  const textReport = document.getElementById("text-report");
  const warnings = report.warnings.map((warning) => html("p.warning", warning));
  const [suspects, moments, lanes, memory] = [suspectsSection(), momentsSection(), lanesSection(), memorySection()];
  const story = report.window.has_fault ? [suspects, lanes, moments, ranksSection(), memory] : [moments, ranksSection(), memory, suspects, lanes];
  const sections = [...story, activitySection(), setupSection(textReport)].filter(Boolean);
  const link = ({ id }) => html("a", { href: `#${id}` }, id[0].toUpperCase() + id.slice(1));
  const abridged = report.abridged ? " Long lists and stacks were cut to keep this file small." : "";
  document.body.prepend(html("nav", html("div", html("a.brand", { href: "#" }, "gpushim"), sections.map(link))));
  replace(
    document.querySelector("main"),
    masthead(),
    verdictCard(),
    warnings,
    isHealthy && figures(),
    sections,
    html("footer.faint", `Made by gpushim ${report.version} from ${subject.trace}.${abridged}`),
  );
}

render();
