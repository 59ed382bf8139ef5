function frameList(title, frames) {
  const row = ({ place, source, is_own }) => html(is_own ? "li.own" : "li", place, source && html("code.source", source));
  return frames.length > 0 && [html("h4", title), html("ol.frames", frames.map(row))];
}

// Innermost first. Native frames wait behind a click where there are Python ones to read.
function stackView({ python, native, inferred, dropped }) {
  const nativeList = () => frameList("Native stack, innermost first", native);
  const gap = dropped && html("p.faint", "A stack was dropped from the trace, to make room for newer work.");
  if (python.length === 0) return [nativeList(), gap || (native.length === 0 && html("p.faint", "No stack was recorded."))];
  return [
    frameList(`Python stack, ${inferred ? "inferred from another thread" : "innermost first"}`, python),
    native.length > 0 && disclosure("more", counted(native.length, "native frame"), nativeList),
    gap,
  ];
}

const lineView = ({ place, source }) =>
  html("span.place", html("span", place || "no stack"), source && html("code.source", source));
