// The job's processes as a tree, each with its life on one time line.
const ROLES = {
  first: "failed first",
  same: "failed in the same way",
  failed: "failed otherwise",
  waiting: "waiting",
  followed: "only followed",
  healthy: "healthy",
  "other-start": "another start",
};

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
    html("div.lives", members.map(row), html("span"), html("div.ends", html("span", "0"), html("span", timeText(end)))),
    html("ul.legend", roles.map(key), members.some((each) => each.failed_ns !== null) && html("li", html("i.moment"), "the failure")),
  );
}
