function frameList(title, frames) {
  const row = ({ place, source, is_own }) => html(is_own ? "li.own" : "li", place, source && html("code.source", source));
  return frames.length > 0 && [html("h4", title), html("ol.frames", frames.map(row))];
}

// Innermost first. Native frames wait behind a click where there are Python ones to read.
function stackView({ python, native, inferred }) {
  const nativeList = () => frameList("Native stack, innermost first", native);
  if (python.length === 0) return nativeList() || html("p.faint", "No stack was recorded.");
  return [
    frameList(`Python stack, ${inferred ? "inferred from another thread" : "innermost first"}`, python),
    native.length > 0 && disclosure("more", counted(native.length, "native frame"), nativeList),
  ];
}

const lineView = ({ place, source }) =>
  html("span.place", html("span", place || "no stack"), source && html("code.source", source));
