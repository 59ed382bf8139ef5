// The last work on each stream.
const FATES = {
  suspect: "Suspect",
  queued: "Also queued",
  unconfirmed: "Not known to have finished",
  finished: "Finished",
  failed: "The call failed",
};

// Where the report singles some suspects out, the rest must not look as guilty.
function withRanking(event) {
  const featured = report.suspects.groups.filter((group) => group.is_featured);
  const isPassedOver = featured.length > 0 && !featured.some((group) => group.label === event.label);
  return event.fate === "suspect" && isPassedOver ? { ...event, fate: "queued" } : event;
}

function eventView(event) {
  const fate = event.lane && html(`span.badge.${event.fate}`, FATES[event.fate]);
  return [html("h3", event.label, fate), operationView(event, [event.details, event.size, event.error])];
}

// A column for each call. Launches come in bursts, so an axis of time would pile them up.
function lanesSection() {
  const events = report.events.map(withRanking);
  const lanes = [...new Set(events.map((event) => event.lane))].filter(Boolean);
  if (lanes.length === 0) return null;
  lanes.sort((a, b) => a.localeCompare(b, "en", { numeric: true }));

  const chosen = html("div.inside.chosen", { hidden: "" });
  const cell = (event, column) => {
    const isWait = !event.lane;
    const choose = ({ target }) => {
      grid.querySelector("[aria-pressed]")?.removeAttribute("aria-pressed");
      target.setAttribute("aria-pressed", true);
      replace(chosen, eventView(event)).hidden = false;
    };
    const gridRow = isWait ? `1 / span ${lanes.length}` : lanes.indexOf(event.lane) + 1;
    const button = html(`button.${isWait ? "wait" : "op"}.${event.kind}.${event.fate}`, {
      "aria-label": `${event.label}: ${FATES[event.fate]}`,
      style: { gridRow, gridColumn: column + 1 },
      onclick: choose,
    });
    return withTooltip(button, () => [html("strong", event.label), html("div.faint", event.error || event.size), lineView(event.stack.line)]);
  };
  const grid = html(
    events.length > 100 ? "div.lane-grid.dense" : "div.lane-grid",
    { style: { gridTemplateColumns: `repeat(${events.length}, minmax(2px, 26px))` } },
    events.map(cell),
  );
  const scroller = html("div.scroll", grid);
  const lastSuspect = [...grid.querySelectorAll(".suspect")].at(-1);
  requestAnimationFrame(() => scroller.scrollTo((lastSuspect?.offsetLeft ?? scroller.scrollWidth) - scroller.clientWidth / 2, 0));

  const operations = events.filter((event) => event.lane);
  const has = (key, value) => operations.some((event) => event[key] === value);
  const waits = events.filter((event) => !event.lane);
  return section(
    "streams",
    { label: "Streams", title: "Last work on each CUDA stream", lead: "One mark for each kernel or copy. Click one for its stack." },
    html(
      "div.card",
      html(
        "div.lanes",
        html("div.lane-titles", lanes.map((lane) => html("div", lane))),
        scroller,
        axisEnds("older", `the last ${counted(events.length, "call")}, in order`, "newest"),
      ),
      legend([
        ...Object.entries(FATES).map(([fate, text]) => has("fate", fate) && [html(`i.op.${fate}`), text]),
        (has("kind", "copy") || has("kind", "fill")) && [html("i.op.copy.finished"), "Copy or memset"],
        waits.some((wait) => wait.fate !== "failed") && [html("i.wait"), "The CPU waited for the GPU"],
        waits.some((wait) => wait.fate === "failed") && [html("i.wait.failed"), "A wait returned the error"],
      ]),
      chosen,
    ),
  );
}
