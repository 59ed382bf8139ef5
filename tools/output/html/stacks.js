function frameList(title, frames) {
  const row = ({ place, source, is_own }) => html(is_own ? "li.own" : "li", place, source && html("code.source", source));
  return frames.length > 0 && [html("h4", title), html("ol.frames", frames.map(row))];
}

// Native frames wait behind a click where there are Python ones to read.
function stackView({ python, native, inferred, dropped }) {
  const nativeList = () => frameList("Native stack, innermost call first", native);
  const gap = dropped && html("p.faint", "The trace had no room for a stack.");
  if (python.length === 0) return [nativeList(), gap || (native.length === 0 && html("p.faint", "No stack was recorded."))];
  const whose = inferred ? " of another thread, when it last used CUDA" : "";
  return [
    frameList(`Python stack${whose}, innermost call first`, python),
    native.length > 0 && disclosure("more", counted(native.length, "native (C++) frame"), nativeList),
    gap,
  ];
}

const lineView = ({ place, source }, before) =>
  html("span.place", before && html("span.faint", `${before} `), html("span", place || "(no stack)"), source && html("code.source", source));

// A line among its neighbours, without the indentation that they all share.
function excerptView({ first, marked, lines }) {
  const indent = Math.min(...lines.filter(Boolean).map((line) => line.search(/\S/)));
  const row = (line, index) => {
    const text = line.slice(indent);
    // What wraps must not look like a statement of an outer block.
    const hang = Math.min(text.search(/\S|$/), 12) + 2;
    const code = html("code", { style: { paddingLeft: `${hang}ch`, textIndent: `-${hang}ch` } }, text);
    return html(first + index === marked ? "div.marked" : "div", html("span.number", first + index), code);
  };
  return html("div.excerpt", lines.map(row));
}
