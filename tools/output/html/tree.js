// The job's processes: a tree with each one's life on one time line, and how each ended.
const ROLES = {
  first: report.stall.length > 0 ? "look here first" : "failed first",
  same: "failed in the same way",
  failed: "failed in another way",
  waiting: "waiting for another",
  followed: "ended because another failed",
  healthy: "no failure",
  "other-start": "another attempt",
};
const TILE_STATES = { first: ROLES.first, failed: "failed or was stopped", running: "still running", finished: "finished" };
const MOST_IN_TREE = 24;

function treeChart(members, details) {
  const end = Math.max(...members.map((each) => each.ended_ns));
  const row = (each) => [
    html("span.branch-name", { style: { paddingLeft: `${Math.min(each.depth, 8) * 14}px` } }, each.depth > 0 && "└ ", each.label),
    withTooltip(
      html(
        "div.life",
        html(`i.${each.role}`, { style: { left: percent(each.began_ns, end), width: percent(each.ended_ns - each.began_ns, end) } }),
        each.failed_ns !== null && html("b", { style: { left: percent(Math.min(each.failed_ns, end), end) } }),
      ),
      () => details(each),
    ),
  ];
  const roles = Object.keys(ROLES).filter((role) => members.some((each) => each.role === role));
  const key = (role) => html("li", html(`i.${role}`), ROLES[role]);
  return html(
    "div.tree",
    cardHeading("When each process ran", "Children are under their parents."),
    html("div.lives", members.map(row), axisEnds("0", "time since the job started", timeText(end))),
    html("ul.legend", roles.map(key), members.some((each) => each.failed_ns !== null) && html("li", html("i.moment"), "when it failed")),
  );
}

function tileChart(tiles, details) {
  const tile = (each) => withTooltip(html(`span.tile.${each.state}`, each.number), () => details(each));
  const host = (name) => html("div.host", html("span.faint", name), html("div", tiles.filter((each) => each.host === name).map(tile)));
  return html(
    "div.tree",
    cardHeading("Every process, by host", "The number is its rank, or else its pid."),
    html("div.hosts", [...new Set(tiles.map((each) => each.host))].map(host)),
  );
}

function processesSection() {
  const { tiles, story, processes } = report;
  const { title, count, groups } = processes;
  if (count < 2) return null;
  const details = (each) => [
    html("strong", `${each.headline.name} (${each.headline.who})`),
    html("div", each.headline.ending),
    html("div.faint", `${counted(each.launches, "kernel launch", "kernel launches")} · peak GPU memory ${bytesText(each.peak)}`),
  ];
  const row = ({ state, names, fate, launches, peak }) => [[html(`i.tile.${state}`), names], prose(fate), launches, peak];
  const states = Object.keys(TILE_STATES).filter((state) => [...tiles, ...groups].some((each) => each.state === state));
  const shown = tiles.length < count ? `, of which ${numberText(tiles.length)} are shown` : "";
  return section(
    "ranks",
    {
      label: report.stall.length === 0 && title === "Ranks" ? title : "Processes",
      lead: `${numberText(count)} processes${shown}. The rest of this page is about ${report.subject.headline.who}.`,
    },
    html(
      "div.card",
      tiles.length <= MOST_IN_TREE ? treeChart(tiles, details) : tileChart(tiles, details),
      story.length > 0 && html("div.story", cardHeading("Timeline"), table(["When", "Who", "What"], story)),
      cardHeading("How each ended"),
      html("div.endings", table(["Who", "What happened", "Kernel launches", "Peak GPU memory"], groups.map(row))),
      legend(states.map((state) => [html(`i.tile.${state}`), TILE_STATES[state]])),
    ),
  );
}
