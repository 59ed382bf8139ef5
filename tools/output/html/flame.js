// Who holds a device's memory: owners at the top, and under each the calls that allocated it.
const flameNode = (name, owner, parent) => ({ name, owner, parent, bytes: 0, children: new Map() });

const NO_PYTHON = ["(a thread with no Python, such as the backward pass)"];

// Which of a site's calls are drawn. The first leaves out the frameworks' wrappers.
const FLAME_DEPTHS = [
  ["Python", (site) => (site.python.length > 0 ? site.telling : NO_PYTHON)],
  ["With wrappers", (site) => (site.python.length > 0 ? site.python : NO_PYTHON)],
  ["With native frames", (site) => [...site.python, ...site.native]],
];

function flameTree(device, moment, callsOf) {
  const root = flameNode(device.title);
  const child = (parent, name, owner) => {
    if (!parent.children.has(name)) parent.children.set(name, flameNode(name, owner, parent));
    return parent.children.get(name);
  };
  // An owner is as wide as all that it holds, though only its largest sites were kept.
  for (const each of device.owners.filter((owner) => owner[moment] > 0)) {
    child(root, each.owner, each.owner).bytes += each[moment];
    root.bytes += each[moment];
  }
  for (const site of device.sites) {
    let node = root.children.get(site.owner);
    if (!node || site[moment] === 0) continue;
    for (const step of callsOf(site)) {
      node = child(node, step, site.owner);
      node.bytes += site[moment];
    }
    node.stack ??= site.stack;
  }
  return root;
}

function flameGraph(root) {
  const graph = html("div.flame");
  const chosen = html("div.inside.chosen", { hidden: "" });
  const bar = (node, depth) => {
    const colour = node.owner === undefined ? "var(--others)" : ownerColour(node.owner);
    const button = html(
      depth <= 1 ? "button.top" : "button",
      { onclick: () => zoom(node) },
      html("span", node.name),
      html("b", bytesText(node.bytes)),
    );
    button.style.setProperty("--colour", colour);
    const share = `${bytesText(node.bytes)}, ${((100 * node.bytes) / root.bytes).toFixed(1)}%`;
    return withTooltip(button, () => [html("strong", node.name), html("div.faint", share)]);
  };
  const branch = (node, depth, whole, focus) => {
    const children = [...node.children.values()]
      .filter((child) => child.bytes > focus.bytes / 1000)
      .sort((a, b) => b.bytes - a.bytes);
    const below = html("div.below", children.map((child) => branch(child, depth + 1, node.bytes, focus)));
    return html("div.branch", { style: { width: percent(node.bytes, whole) } }, bar(node, depth), below);
  };
  const zoom = (focus) => {
    const above = [];
    for (let node = focus.parent; node; node = node.parent) above.unshift(node);
    replace(graph, above.map(bar), branch(focus, above.length, focus.bytes, focus));
    tooltip.hidden = true;
    chosen.hidden = focus.stack === undefined;
    replace(chosen, !chosen.hidden && stackView(focus.stack));
  };
  zoom(root);
  return [graph, chosen];
}

function flameCard(device) {
  const view = html("div");
  const hasPython = device.sites.some((site) => site.python.length > 0);
  const state = { callsOf: FLAME_DEPTHS.at(hasPython ? 0 : -1)[1] };
  const draw = (change) => {
    Object.assign(state, change);
    const root = flameTree(device, state.moment, state.callsOf);
    replace(view, root.bytes > 0 ? flameGraph(root) : html("p.faint", "Nothing was allocated then."));
  };
  const moments = [device.failure && ["At the failure", "failure"], ["At the peak", "peak"], ["At the end", "end"]];
  return html(
    "div.card",
    html(
      "div.controls",
      cardHeading("The calls that allocated it", "A bar's width is its memory, and what it called is below it. Click to zoom."),
      switcher(moments.filter(Boolean), (moment) => draw({ moment })),
      hasPython && switcher(FLAME_DEPTHS, (callsOf) => draw({ callsOf })),
    ),
    view,
    device.flame_notes.map(noteView),
  );
}
