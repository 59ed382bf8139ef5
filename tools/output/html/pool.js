// What a framework's pool held when it ran out: by role, by tensor, and as segments with their holes.
const HOLE = "repeating-linear-gradient(135deg, var(--card) 0 3px, var(--done) 3px 4.5px)";
const PART_COLOURS = {
  parameters: "var(--owner-0)",
  gradients: "var(--owner-1)",
  optimizer: "var(--owner-3)",
  activations: "var(--owner-2)",
  other: "var(--owner-4)",
  unidentified: "var(--others)",
  cached: HOLE,
};
const FIRST_TENSORS = 8;

function tensorTable(tensors) {
  const row = ({ role, bytes, shape, label }) => [bytesText(bytes), [swatch(PART_COLOURS[role]), role], shape, label];
  const rows = (some) => html("div.pool-tensors", table(["Size", "Kind", "Count and shape", "Name"], some.map(row)));
  const rest = tensors.slice(FIRST_TENSORS);
  return [
    tensors.length > 0 && [cardHeading("The largest tensors"), rows(tensors.slice(0, FIRST_TENSORS))],
    rest.length > 0 && disclosure("more", counted(rest.length, "smaller group"), () => rows(rest)),
  ];
}

// All to one scale with the request, so that it can be seen to fit in no hole.
function segmentMap({ segments, parts, tensors, asked }) {
  if (segments.length === 0) return null;
  const total = sum(segments.map((each) => each.bytes));
  const perRow = Math.max(segments[0].bytes, Math.min(asked, total), total / 10) * 1.02;
  const block = ([bytes, part, group], segment) => {
    const what = part === "cached" ? "Free" : (tensors[group]?.label ?? part);
    const style = { flexGrow: (1e6 * bytes) / segment.bytes, background: PART_COLOURS[part] };
    return withTooltip(html(part === "cached" ? "span.hole" : "span", { style }), () => [
      html("strong", what),
      html("div.faint", `${bytesText(bytes)} in a segment of ${bytesText(segment.bytes)}`),
    ]);
  };
  const bar = (segment) =>
    html("div.segment", { style: { width: percent(segment.bytes, perRow) } }, segment.blocks.map((each) => block(each, segment)));
  const lead = "Each bar is one segment, drawn to scale. A new tensor must fit in one free gap, and only a wholly free segment can be given back.";
  const key = ({ id, label }) => [swatch(PART_COLOURS[id]), id === "cached" ? "free gap" : label];
  return [
    cardHeading(`How it is laid out: ${counted(segments.length, "segment")}`, lead),
    asked > 0 && [
      html("p.asked", `The allocation that failed, ${bytesText(asked)}${asked > perRow ? ", is wider than this figure" : ""}:`),
      html("div.request", { style: { width: percent(Math.min(asked, perRow), perRow) } }),
    ],
    html("div.segments", segments.map(bar)),
    legend(parts.map(key)),
  ];
}

function poolCard(pool) {
  const whole = sum(pool.parts.map((part) => part.bytes));
  const piece = ({ id, bytes }) => html("span", { style: { flexGrow: bytes / whole, background: PART_COLOURS[id] } });
  const entry = ({ id, label, bytes }) => [swatch(PART_COLOURS[id]), html("b", bytesText(bytes)), label];
  const segments = segmentMap(pool);
  return [
    html(
      "div.card.pool",
      cardHeading(pool.title, "when it ran out of memory"),
      whole > 0 && html("div.gpu-bar", pool.parts.map(piece)),
      legend(pool.parts.map(entry)),
      tensorTable(pool.tensors),
      pool.notes.map(noteView),
    ),
    segments && html("div.card", segments),
  ];
}
