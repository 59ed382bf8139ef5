function frameList(title, indexes) {
  const row = (frame) =>
    html(
      frame.own ? "li.own" : "li",
      frame.place,
      frame.module && html("span.faint", ` (${frame.module})`),
      frame.source && html("code.source", frame.source),
    );
  const frames = indexes.map((index) => report.frames[index]);
  return frames.length > 0 && [html("h4", title), html("ol.frames", frames.map(row))];
}

// Innermost first. Native frames wait behind a click where there are Python ones to read.
function stackView(index) {
  const { python, native, inferred } = report.stacks[index];
  if (python.length + native.length === 0) return html("p.faint", "No stack was recorded.");
  if (python.length === 0) return frameList("Native stack, innermost first", native);
  return [
    frameList(`Python stack, ${inferred ? "inferred from another thread" : "innermost first"}`, python),
    native.length > 0 &&
      disclosure("more", counted(native.length, "native frame"), () =>
        frameList("Native stack, innermost first", native),
      ),
  ];
}

// The user's own line in a stack.
function placeView(index) {
  const { place, source } = report.stacks[index];
  return html("span.place", html("span", place || "no stack"), source && html("code.source", source));
}
