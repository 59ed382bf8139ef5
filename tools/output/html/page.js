// The smaller sections, and the order of the page.
const { totals } = report;
const textReport = document.getElementById("text-report");

function figures() {
  const figure = (value, label) => html("div.card", html("b", value), html("span.faint", label));
  const peak = report.processes.count > 1 ? "peak GPU memory of this process" : "peak GPU memory";
  return html(
    "div.figures",
    figure(numberText(subject.launches), subject.launches === 1 ? "kernel launch" : "kernel launches"),
    figure(totals.total_calls, "CUDA calls"),
    figure(totals.waited, "waiting for the GPU"),
    figure(bytesText(subject.peak), peak),
  );
}

function sitesSection() {
  const all = Object.values(report.sites).flat();
  const row = ({ title, text, stack, driver_log: log }) => {
    const driver = log.length > 0 && html("span.driver", html("span.faint", "The driver said:"), html("code.source", log.join("\n")));
    const summary = [html("strong", title), html("span.places", html("span", prose(text)), stack.line.place && lineView(stack.line), driver)];
    return disclosure("row.labelled", summary, () => html("div.inside", stackView(stack)));
  };
  const heading = { label: "Stacks", title: "What the program was doing", lead: "Click a row for its whole stack." };
  return all.length > 0 && section("where", heading, html("div.rows", all.map(row)));
}

function activitySection() {
  const { summary, kernels, lines, calls } = totals;
  const chart = (title, unit, rows) => {
    const bar = ([name, count]) =>
      html("li", { title: name }, html("i", { style: { width: percent(count, rows[0][1]) } }), html("span", name), html("b", numberText(count)));
    return rows.length > 0 && html("div.card", html("h3.bars-title", title, html("span.faint", unit)), html("ol.bars", rows.map(bar)));
  };
  const charts = [chart("Busiest kernels", "launches", kernels), chart("Busiest lines", "launches", lines), chart("Commonest CUDA calls", "calls", calls)];
  return calls.length > 0 && section("activity", { label: "Totals", lead: summary }, html("div.columns.three", charts));
}

function setupSection() {
  const row = (title, count, contents) =>
    disclosure("row", html("span", html("strong", title), count && html("span.faint", ` (${count})`)), contents);
  const more = (title, headings, rows) => rows.length > 0 && row(title, rows.length, () => html("div.inside", table(headings, rows)));
  const libraries = more("GPUs, libraries and versions", ["What", "Version", "Where"], report.libraries);
  if (libraries) {
    libraries.classList.add("paths");
    // They are the first suspects when a job does not start.
    libraries.open = !verdict.is_healthy && subject.launches === 0;
  }
  return section(
    "setup",
    { label: "Details" },
    html(
      "div.rows",
      libraries,
      more("Environment variables", ["Variable", "Value", ""], report.variables),
      more("CUDA calls that returned errors", ["Call", "Error", "Times", "What came of it", "Line"], report.errors),
      more("Exceptions that the program caught", ["Exception", "Times", "How", "Line"], report.caught),
      row("This report as text", null, () => html("div.inside.text-report", copyButton(textReport), textReport)),
    ),
  );
}

// What bears most on the answer comes first.
function evidenceSections() {
  const isAboutMemory = verdict.is_about_memory || verdict.is_about_host;
  const [suspects, sites, lanes, processes] = [suspectsSection(), sitesSection(), lanesSection(), processesSection()];
  const memory = memorySection();
  if (report.has_fault) return [stallSection(), suspects, sites, lanes, processes, memory];
  return [stallSection(), ...(isAboutMemory ? [memory, sites, processes] : [sites, processes, memory]), suspects, lanes];
}

function renderWhole(main) {
  const sections = [...evidenceSections(), activitySection(), setupSection()].filter(Boolean);
  const link = ({ id, dataset }) => html("a", { href: `#${id}` }, dataset.label);
  const abridged = report.abridged ? " Long lists and stacks were cut to keep this file small." : "";
  document.body.prepend(html("nav", html("div", html("a.brand", { href: "#" }, "gpushim"), sections.map(link))));
  const footer = html("footer.faint", `Made by gpushim ${report.version} from ${subject.trace}.${abridged}`);
  replace(main, masthead(), answerCard(), verdict.is_healthy && figures(), sections, footer);
}

function renderBrief(main) {
  document.body.classList.add("brief");
  replace(main, answerCard(), evidenceSections(), html("footer.faint", `gpushim ${report.version} · ${report.run}`));
  // A sandboxed frame cannot size itself, so whoever embeds it may send a port to be told on.
  addEventListener("message", ({ ports: [port] }) => {
    if (port) new ResizeObserver(() => port.postMessage(main.offsetHeight)).observe(main);
  });
}

(report.is_brief ? renderBrief : renderWhole)(document.querySelector("main"));
