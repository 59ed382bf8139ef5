// The suspects, and the last work on each stream.
const FATES = {
  suspect: "Suspect",
  unconfirmed: "Not seen to finish",
  finished: "Finished",
  failed: "The call failed",
};

function operationView(operation, facts) {
  const { label, kernel, graph_launch, stack } = operation;
  const name = report.names[kernel];
  return [
    name && name !== report.names[label] && html("code.full-name", name),
    html("p.faint", [`${operation.call} by thread ${operation.thread}`, ...facts].filter(Boolean).join(" · ")),
    graph_launch !== undefined && html("p", "A node of a graph. This is where it was captured or added:"),
    stackView(stack),
    graph_launch !== undefined && disclosure("more", "Where the graph was launched", () => stackView(graph_launch)),
  ];
}

function suspectRow(suspect) {
  const badge = (text) => html(suspect.is_first ? "span.badge" : "span.badge.odd", text);
  const summary = [
    html(
      "span.what",
      html("strong", report.names[suspect.label]),
      suspect.count > 1 && html("span.faint", ` ×${numberText(suspect.count)}`),
      html("span.size", suspect.size, suspect.oddities.map(badge)),
    ),
    placeView(suspect.stack),
  ];
  return disclosure("row", summary, () =>
    html("div.inside", operationView(suspect, [`stream ${suspect.stream}`])),
  );
}

function suspectsSection() {
  const SHOWN = 8;
  const { rows, operations, left_out, has_fault, used_markers, is_incomplete } = report.window;
  if (rows.length === 0 && !has_fault) return null;
  const work = counted(operations, "operation");
  let lead = used_markers ? `The markers leave ${work}.` : `${work} had not been seen to finish.`;
  if (rows.length > 1) lead += " Newest first.";
  if (rows.length === 0) lead = "None in the trace.";
  // An odd one is never behind the fold.
  const isShown = (row, index) =>
    rows.length <= SHOWN + 2 || index < SHOWN || (row.oddities.length > 0 && !row.is_first);
  const list = html("div.rows", rows.filter(isShown).map(suspectRow));
  const hidden = rows.length - list.children.length;
  const showAll = ({ target }) => (replace(list, rows.map(suspectRow)), target.remove());
  return section(
    "suspects",
    has_fault ? "Suspects" : "Queued work",
    lead,
    is_incomplete &&
      html("p.warning", "The trace has lost older work that may not have finished. A larger GPUSHIM_TRACE_SIZE keeps more."),
    rows.length > 0 && list,
    hidden > 0 && html("button.wide", { onclick: showAll }, `Show ${numberText(hidden)} more`),
    left_out > 0 && html("p.faint", `${counted(left_out, "more operation")} did not fit; gpushim report --full lists all.`),
  );
}

function eventView(event) {
  const facts = [event.size, event.error, `${(event.time_ns / 1e9).toFixed(6)} s into the run`];
  const fate = event.lane !== undefined && html(`span.badge.${event.fate}`, FATES[event.fate]);
  return [html("h3", report.names[event.label], fate), operationView(event, facts)];
}

// A column for each call. Launches come in bursts, so an axis of time would pile them up.
function lanesSection() {
  const events = report.events ?? [];
  const lanes = [...new Set(events.map((event) => event.lane))].filter((lane) => lane !== undefined);
  if (lanes.length === 0) return null;
  const titleOf = (lane) => report.names[lane];
  lanes.sort((a, b) => titleOf(a).localeCompare(titleOf(b), "en", { numeric: true }));

  const chosen = html("div.inside.chosen", { hidden: "" });
  const cell = (event, column) => {
    const isWait = event.lane === undefined;
    const choose = ({ target }) => {
      grid.querySelector("[aria-pressed]")?.removeAttribute("aria-pressed");
      target.setAttribute("aria-pressed", true);
      replace(chosen, eventView(event)).hidden = false;
    };
    const gridRow = isWait ? `1 / span ${lanes.length}` : lanes.indexOf(event.lane) + 1;
    const button = html(`button.${isWait ? "wait" : "op"}.${event.kind}.${event.fate}`, {
      "aria-label": `${report.names[event.label]}: ${FATES[event.fate]}`,
      style: { gridRow, gridColumn: column + 1 },
      onclick: choose,
    });
    return withTooltip(button, () => [
      html("strong", report.names[event.label]),
      html("div.faint", event.error ?? event.size),
      placeView(event.stack),
    ]);
  };
  const grid = html(
    "div.lane-grid",
    { style: { gridTemplateColumns: `repeat(${events.length}, minmax(9px, 26px))` } },
    events.map(cell),
  );
  const scroller = html("div.scroll", grid);
  requestAnimationFrame(() => (scroller.scrollLeft = scroller.scrollWidth));

  const operations = events.filter((event) => event.lane !== undefined);
  const has = (key, value) => operations.some((event) => event[key] === value);
  const waits = events.filter((event) => event.lane === undefined);
  return section(
    "streams",
    "Last work on each stream",
    "In the order of the calls, newest on the right. Click one for its stack.",
    html(
      "div.card",
      html("div.lanes", html("div.lane-titles", lanes.map((lane) => html("div", titleOf(lane)))), scroller),
      legend([
        ...Object.entries(FATES).map(([fate, text]) => has("fate", fate) && [html(`i.op.${fate}`), text]),
        (has("kind", "copy") || has("kind", "fill")) && [html("i.op.copy.finished"), "Copy or fill"],
        waits.some((wait) => wait.fate !== "failed") && [html("i.wait"), "The host waited"],
        waits.some((wait) => wait.fate === "failed") && [html("i.wait.failed"), "A wait returned the error"],
      ]),
      chosen,
    ),
  );
}
