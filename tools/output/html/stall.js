// Where each rank is, and the ranks against their last collectives.
const CALL_STATES = {
  finished: "finished",
  unfinished: "not known to have finished",
  differs: "differs from the other ranks'",
  missing: "never called",
};

function ledgerGrid({ caption, columns, rows, left_out: leftOut }) {
  const cell = ({ state, label, size, place }) => {
    if (!state) return html("td");
    const call = html(`div.call.${state}`, html("b", label || CALL_STATES.missing), html("span", size));
    return html("td", withTooltip(call, () => [html("strong", `${label} ${size}`), html("div", place), html("div.faint", CALL_STATES[state])]));
  };
  const row = ({ names, is_odd: isOdd, cells }) => html("tr", html(isOdd ? "th.odd-rank" : "th", names), cells.map(cell));
  const states = Object.keys(CALL_STATES).filter((state) => rows.some(({ cells }) => cells.some((each) => each.state === state)));
  const heading = columns.length > 0 && html("thead", html("tr", html("th", "Number"), columns.map((each) => html("th", each))));
  const grid = html("div.scroll", html("table", heading, html("tbody", rows.map(row))));
  // The call that matters is the last.
  requestAnimationFrame(() => grid.scrollTo(grid.scrollWidth, 0));
  return html(
    "div.card.ledgers",
    cardHeading("Collectives", caption),
    grid,
    leftOut > 0 && html("p.note", `${counted(leftOut, "more row")} did not fit on this page.`),
    html("ul.legend", states.map((state) => html("li", html(`i.call.${state}`), CALL_STATES[state]))),
  );
}

function stallRow({ names, doing, silence, is_odd: isOdd, line, caveat, stack }) {
  // A library's own frame tells a lock from a read.
  const innermost = isOdd && stack.python[0]?.is_own === false && stack.python[0];
  const summary = [
    html("span.what", html(isOdd ? "strong.odd-rank" : "strong", names), html("span.faint", [doing, silence].filter(Boolean).join(" · "))),
    html(
      "span.places",
      line.place && lineView(line),
      caveat && html("span.badge.odd", caveat),
      innermost && lineView(innermost, "inside"),
    ),
  ];
  return disclosure("row.halves", summary, () => html("div.inside", stackView(stack)));
}

function stallSection() {
  const { stall, ledgers, processes } = report;
  if (stall.length === 0) return null;
  const [label, one] = processes.title === "Ranks" ? ["Ranks", "rank"] : ["Workers", "worker"];
  const lead = stall.some((group) => group.is_odd) && "Red marks where to look first.";
  return section(
    "stall",
    { label, title: `What each ${one} ${report.ended_unix_ms > 0 ? "was" : "is"} doing`, lead },
    html("div.rows", stall.map(stallRow)),
    ledgers.rows.length > 0 && ledgerGrid(ledgers),
  );
}
