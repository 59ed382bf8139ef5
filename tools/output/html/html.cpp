// A trace's text reaches the page in two ways only: as JSON, which the scripts put into text nodes,
// and as the escaped text report, which is what a viewer without scripts shows.
#include "tools/output/html/html.h"

#include <fmt/core.h>

#include <sstream>

#include "tools/base/escape.h"
#include "tools/output/html/data.h"
#include "tools/output/text/text.h"
#include "tools/trace/load.h"

namespace gpushim {
namespace {

#include "html_assets.inc"

constexpr size_t kLongestTextReport = 40'000;

constexpr const char* kPage = R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{} - gpushim</title>
<style>
{}</style>
</head>
<body>
<main><pre id="text-report">{}</pre></main>
<script id="data" type="application/jsonl">{}</script>
<script>
"use strict";
{}</script>
</body>
</html>
)";

std::string as_element_text(std::string_view text) {
  return replaced(replaced(text, '&', "&amp;"), '<', "&lt;");
}

// Only "<" can end a script or open a comment in it.
std::string as_script_data(std::string_view json) { return replaced(json, '<', "\\u003c"); }

std::optional<Trace> reload(const Process& process) {
  try {
    return load_trace(process.trace_path);
  } catch (const std::runtime_error&) {
    // It was removed a moment ago. The page does without the lanes.
    return std::nullopt;
  }
}

}  // namespace

void write_html(const Report& report, std::ostream& out, PageDetail detail) {
  std::ostringstream text;
  write_text(report, {}, text);
  const std::string title =
      clipped(printable(report.subject().name()), 100) + ": " + view::answer(report.verdict).title;
  const std::optional<Trace> trace = reload(report.subject());
  std::string page;
  for (size_t room = html::kFullRoom; room > 0 && (page.empty() || page.size() > kLargestHtml);
       room /= 2) {
    page = fmt::format(kPage, as_element_text(title), kStyle,
                       as_element_text(clipped(text.str(), kLongestTextReport)),
                       as_script_data(html::page_data(report, trace, room, detail)), kScript);
  }
  out << page;
}

}  // namespace gpushim
