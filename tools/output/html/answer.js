// The top of the page: which run this is, what happened, where, and what to do.
const { subject, verdict } = report;

// Worked out when the page is opened, so that an old one says so.
function agoText(unixMs) {
  const minutes = Math.floor((Date.now() - unixMs) / 60_000);
  const hours = Math.floor(minutes / 60);
  if (minutes < 1) return "just now";
  if (hours < 2) return `${counted(minutes, "minute")} ago`;
  return `${hours < 48 ? counted(hours, "hour") : counted(Math.floor(hours / 24), "day")} ago`;
}

function masthead() {
  const { name, who, ending } = report.headline;
  const { run, ended_unix_ms: ended } = report;
  return html(
    "header.masthead",
    html("h1", html("span.name", name), ` ${ending}`),
    html("p.faint.run", run, ended > 0 ? `, ended ${agoText(ended)}` : ", and still running when this page was made", ` · ${who}`),
    html("code.command-line", report.command),
    report.details_of && html("p.faint", `The details are of ${report.details_of}.`),
  );
}

function whereView() {
  const { line, caveat } = report.where;
  if (!line.place) return caveat && html("p", prose(caveat));
  const { excerpt } = report;
  return [
    html("p", html("strong.location", line.place), " ", caveat && html("span.badge.odd", caveat)),
    excerpt.lines.length > 0 ? excerptView(excerpt) : line.source && html("code.source", line.source),
    disclosure("more", "The whole stack", () => html("div.inside", stackView(verdict.location))),
  ];
}

function stepView({ text, command }) {
  const code = html("code", command);
  return html("li", prose(text), command && html("div.command", code, copyButton(code)));
}

function answerCard() {
  const { title, confidence, summary, evidence, ruled_out, alternatives, advice, advice_note } = verdict;
  const part = (label, contents) => contents && [html("dt", label), html("dd", contents)];
  const list = (items) => items.length > 0 && html("ul", items);
  const sentences = (all) => list(all.map((each) => html("li", prose(each))));
  const isSure = verdict.is_unknown || confidence === "certain";
  const cause = !verdict.is_healthy && html("p.cause", title, " ", !isSure && html("span.badge.odd", `${confidence}, not certain`));
  return html(
    `dl.verdict.${verdict.is_healthy ? "good" : "bad"}`,
    { id: "verdict" },
    part(verdict.is_healthy ? "Result" : "Cause", [cause, html("p.summary", prose(summary))]),
    part("Where", whereView()),
    part("Next", advice.length > 0 && html("div.advice", list(advice.map(stepView)), advice_note && html("p.note", advice_note))),
    part("Evidence", sentences([...evidence, ...ruled_out])),
    part("Or maybe", sentences(alternatives.map((each) => `${each.summary} (${each.cause}, ${each.confidence})`))),
    part("Changed", report.changes && html("p", prose(report.changes))),
    part("Warnings", report.warnings.length > 0 && report.warnings.map((text) => noteView({ text, is_warning: true }))),
  );
}
