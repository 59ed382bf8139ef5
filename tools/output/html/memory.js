// Memory over the run, and the whole GPU at the failure.
const OWNER_COLOURS = 7;
const OTHERS = "Others";

// An owner keeps its colour on every device and in every figure.
const colouredOwners = [
  ...new Set(report.devices.flatMap((device) => device.owners.map((each) => each.owner))),
];
function ownerColour(owner) {
  const index = colouredOwners.indexOf(owner);
  return index < 0 ? "var(--others)" : `var(--owner-${index % OWNER_COLOURS})`;
}
const swatch = (background) => html("i", { style: { background } });

// The owners that have a band, largest at the bottom, and each point's bytes in that order.
function bands(device) {
  const named = device.series_owners;
  const most = (index) => Math.max(...device.series.map((point) => point.by_owner[index]));
  const order = named.map((_, index) => index).filter((index) => most(index) > 0);
  order.sort((a, b) => most(b) - most(a));
  const sizes = device.series.map((point) => {
    const owned = order.map((index) => point.by_owner[index]);
    return [...owned, Math.max(0, point.live - sum(owned))];
  });
  const owners = order.map((index) => named[index]);
  return { owners: sizes.some((row) => row.at(-1) > 0) ? [...owners, OTHERS] : owners, sizes };
}

const isSpike = (point, index, series) => point.highest > Math.max(point.live, series[index - 1]?.live ?? 0);

function ticks(highest, steps, most) {
  const step = steps.find((each) => highest / each <= most) ?? highest;
  return Array.from({ length: Math.floor(highest / step) + 1 }, (_, index) => index * step);
}
const BYTE_STEPS = Array.from({ length: 64 }, (_, power) => 2 ** power);
const TIME_STEPS = [1e-3, 2e-3, 5e-3, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30]
  .concat([1, 2, 5, 10, 15, 30, 60, 120, 360, 720, 1440, 2880, 10080, 43200].map((m) => m * 60))
  .map((seconds) => Math.round(seconds * 1e9));

function memoryChart(device, width) {
  const box = { left: 78, right: width - 12, top: 26, bottom: 250 };
  const { series, peak } = device;
  const failedAt = device.failure?.ns ?? report.failed_ns;
  const end = Math.max(report.duration_ns, series.at(-1)?.ns ?? 0, failedAt ?? 0, 1);
  // A ceiling far above the peak would flatten everything under it.
  const ceilings = [["Limit", device.limit], ["Whole GPU", device.total]].filter(
    ([name, bytes]) => bytes > 0 && (name === "Limit" ? bytes <= 8 * peak || device.failure : bytes <= 2 * peak),
  );
  const highest = Math.max(peak, 1024, ...ceilings.map(([, bytes]) => bytes)) * 1.08;
  const x = (ns) => +(box.left + ((box.right - box.left) * ns) / end).toFixed(1);
  const y = (bytes) => +(box.bottom - ((box.bottom - box.top) * bytes) / highest).toFixed(1);
  const line = (kind, x1, y1, x2, y2) => svg("line", { class: kind, x1, y1, x2, y2 });
  const label = (kind, at, text, anchor = "start") =>
    svg("text", { class: kind, x: at[0], y: at[1], "text-anchor": anchor }, text);

  const { owners, sizes } = bands(device);
  // Each band is drawn from the floor up, over the one above it.
  const area = (owner, band) => {
    const steps = series.map((point, index) => `H${x(point.ns)}V${y(sum(sizes[index].slice(0, band + 1)))}`);
    const d = `M${x(0)},${y(0)}${steps.join("")}H${x(end)}V${y(0)}Z`;
    return svg("path", { class: "band", d, style: { fill: ownerColour(owner) } });
  };
  const spike = (point) => line("spike", x(point.ns), y(point.live), x(point.ns), y(point.highest));
  const isLate = failedAt > end / 2;
  const chart = svg(
    "svg",
    { viewBox: `0 0 ${width} ${box.bottom + 42}`, role: "img", "aria-label": `Memory on ${device.title}` },
    ticks(highest, BYTE_STEPS, 6).map((bytes) => [
      line("grid", box.left, y(bytes), box.right, y(bytes)),
      label("axis", [box.left - 8, y(bytes) + 4], bytes ? bytesText(bytes).replace(".0", "") : "0", "end"),
    ]),
    ticks(end, TIME_STEPS, width / 85).map((ns) =>
      label("axis", [x(ns), box.bottom + 18], timeText(ns), x(ns) > box.right - 20 ? "end" : "middle"),
    ),
    label("axis title", [(box.left + box.right) / 2, box.bottom + 38], "Time since the process started", "middle"),
    svg("g", { transform: "rotate(-90)" }, label("axis title", [-(box.top + box.bottom) / 2, 11], "Memory allocated", "middle")),
    owners.map(area).reverse(),
    series.filter(isSpike).map(spike),
    ceilings.map(([name, bytes], index) => [
      line(name === "Limit" ? "ceiling limit" : "ceiling", box.left, y(bytes), box.right, y(bytes)),
      label(name === "Limit" ? "mark limit" : "mark", [box.left + 6 + 120 * index, y(bytes) - 6], `${name} ${bytesText(bytes)}`),
    ]),
    svg("circle", { class: "peak", cx: x(device.peak_ns), cy: y(peak), r: 4 }),
    failedAt !== undefined && [
      line("failure", x(failedAt), box.top - 18, x(failedAt), box.bottom),
      label("mark failure", [x(failedAt) + (isLate ? -7 : 7), box.top - 8], `Failed at ${timeText(failedAt)}`, isLate ? "end" : "start"),
    ],
  );
  return withTooltip(chart, (event) => {
    const { left, width: shown } = chart.getBoundingClientRect();
    const share = (((event.clientX - left) * width) / shown - box.left) / (box.right - box.left);
    const ns = end * Math.min(Math.max(share, 0), 1);
    const index = series.filter((point) => point.ns <= ns).length - 1;
    const entry = (owner, band) =>
      sizes[index]?.[band] > 0 && [swatch(ownerColour(owner)), `${owner} ${bytesText(sizes[index][band])}`];
    return [html("strong", `${bytesText(series[index]?.live ?? 0)} at ${timeText(ns)}`), legend(owners.map(entry))];
  });
}

// The whole GPU at the failure: this process's owners, what it cannot account for, and what was free.
function gpuBar(device) {
  const { failure } = device;
  if (failure?.free === undefined) return null;
  const parts = [
    ...device.owners.map((each) => [each.owner, each.failure, ownerColour(each.owner)]).sort((a, b) => b[1] - a[1]),
    ["CUDA itself and other processes", failure.unattributed, "var(--unattributed)"],
    ["Free", failure.free, "var(--free)"],
  ].filter(([name, bytes]) => bytes > 0 || name === "Free");
  const piece = ([, bytes, background]) => html("span", { style: { flexGrow: bytes / device.total, background } });
  return [
    html("h3", "The whole GPU at the failure"),
    html("div.gpu-bar", parts.map(piece)),
    legend(parts.map(([name, bytes, colour]) => [swatch(colour), name, html("b", bytesText(bytes))])),
  ];
}

function holdersView({ holders, failure }) {
  const row = ({ bytes, blocks, owner, place }) => [bytesText(bytes), numberText(blocks), [swatch(ownerColour(owner)), owner], place || "(no stack)"];
  return (
    holders.length > 0 && [
      cardHeading("The lines that allocated the most", failure ? "as of the failure" : "as of the peak"),
      html("div.holders", table(["Size", "Blocks", "Through", "Line"], holders.map(row))),
    ]
  );
}

function deviceView(device) {
  const figure = html("div.chart");
  new ResizeObserver(() => replace(figure, memoryChart(device, Math.max(figure.clientWidth, 280)))).observe(figure);
  const facts = [
    device.name,
    device.total > 0 && bytesText(device.total),
    device.limit > 0 && `limited to ${bytesText(device.limit)}`,
  ];
  return [
    device.pool && poolCard(device.pool),
    html(
      "div.card",
      cardHeading(`${device.title} over time`, facts.filter(Boolean).join(" · ")),
      html("p.note.sentence", `${device.held}${device.owners_text && `: ${device.owners_text}`}.`),
      figure,
      legend([
        ...bands(device).owners.map((owner) => [swatch(ownerColour(owner)), owner]),
        device.series.some(isSpike) && [html("i.spike"), "Short spike"],
        [html("i.peak"), "Peak", html("b", bytesText(device.peak))],
      ]),
      gpuBar(device),
      holdersView(device),
      device.notes.map(noteView),
    ),
    device.sites.length > 0 &&
      (verdict.is_about_memory || verdict.is_about_host || verdict.is_healthy
        ? flameCard(device)
        : disclosure("more.others", "The calls that allocated it, as a flame graph", () => flameCard(device))),
  ];
}

function memorySection() {
  if (report.devices.length === 0) return null;
  const view = html("div");
  const choices = report.devices.map((device) => [device.title, device]);
  return section(
    "memory",
    { label: "Memory", lead: "Memory that a framework has reserved counts as allocated, whether or not a tensor is in it." },
    switcher(choices, (device) => replace(view, deviceView(device))),
    view,
  );
}
