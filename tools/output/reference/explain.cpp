#include <fmt/core.h>

#include <charconv>

#include "shim/common/xid.h"
#include "tools/base/escape.h"
#include "tools/base/words.h"
#include "tools/diagnosis/cause_table.h"
#include "tools/diagnosis/messages/known_message.h"
#include "tools/output/reference/reference.h"

namespace gpushim::reference {
namespace {

// A link becomes its words.
std::string plain(std::string_view markdown) {
  std::string text(markdown);
  for (size_t middle = text.find("]("); middle != text.npos; middle = text.find("](", middle)) {
    text.erase(middle, text.find(')', middle) + 1 - middle);
    text.erase(text.rfind('[', middle - 1), 1);
  }
  return text;
}

void write_section(const char* label, std::string_view markdown, Page& page) {
  page.section(label);
  for (const std::string& paragraph : split(plain(markdown), '\n')) page.paragraph(paragraph);
}

void write_cause(const CauseRow& row, Page& page) {
  page.section("Cause");
  page.paragraph(fmt::format("{} [{}]", row.title, row.cause.id), Style::kStrong);
  write_section("Means", row.meaning, page);
  write_section("Fix", row.fix, page);
  for (const Kind& kind : kinds_of(row)) {
    page.section("Kind");
    page.paragraph(kind.id, Style::kStrong);
    page.paragraph(plain(kind.evidence));
    if (!kind.fix.empty()) page.paragraph("Fix: " + plain(kind.fix));
  }
}

void write_kind(const CauseRow& row, std::string_view id, std::string_view meaning,
                std::string_view fix, Page& page) {
  page.section("Cause");
  page.paragraph(fmt::format("{} [{}/{}]", row.title, row.cause.id, id), Style::kStrong);
  write_section("Means", meaning, page);
  write_section("Fix", fix.empty() ? row.fix : fix, page);
}

void write_error(const KnownError& error, Page& page) {
  page.section("Error");
  std::string heading = fmt::format("{} {}", error.library, error.numbers[0]);
  if (error.numbers.size() > 1) heading += fmt::format(" ({} before cuDNN 9)", error.numbers[1]);
  if (error.names[0] != heading) heading += ": " + joined(error.names, ", ");
  page.paragraph(heading, Style::kStrong);
  if (!error.message.empty()) page.paragraph(fmt::format("\"{}\"", error.message));
  write_section("Means", error.meaning, page);
  write_section("Next", error.next_step, page);
  if (error.cause.empty() || error.cause == Cause::kUnknown) return;
  page.section("More");
  page.line(fmt::format("gpushim explain {}", error.cause), Style::kCommand);
}

// One in full, or several as a list. Returns whether there are any.
bool write_causes(const std::vector<const CauseRow*>& rows, Page& page) {
  if (rows.size() == 1) write_cause(*rows[0], page);
  if (rows.size() <= 1) return !rows.empty();
  page.section("Causes");
  page.paragraph("This has several possible causes:");
  std::vector<Row> table;
  for (const CauseRow* row : rows)
    table.push_back({{std::string(row->cause.id)}, {std::string(row->title)}});
  page.table(table);
  page.section("Next");
  page.paragraph(
      "Run the job with `gpushim run -- COMMAND` to find out which it is, or read about one with "
      "`gpushim explain CAUSE`.");
  return true;
}

// "kernel-fault", "no-device/hidden", or a kind alone.
bool explain_id(const std::string& id, Page& page) {
  const auto causes = all_causes();
  const auto named = std::ranges::find(causes, id, [](auto& it) { return it.cause.id; });
  if (named != causes.end()) return write_cause(*named, page), true;
  bool is_known = false;
  for (const CauseRow& row : causes) {
    for (const Kind& kind : kinds_of(row)) {
      if (id != kind.id && id != fmt::format("{}/{}", row.cause.id, kind.id)) continue;
      write_kind(row, kind.id, kind.evidence, kind.fix, page);
      is_known = true;
    }
  }
  return is_known;
}

// "700", "cudnn 4" or "CUDA error 802". A bare number is CUDA's if CUDA has it.
bool explain_number(const std::string& text, Page& page) {
  std::vector<std::string> words = split(replaced(replaced(text, ':', " "), '=', " "), ' ');
  std::erase_if(words, [](auto& it) {
    return it.empty() || it == "error" || it == "status" || it == "code";
  });
  if (words.empty() || words.size() > 2) return false;
  int32_t number = 0;
  const std::string& digits = words.back();
  const auto [end, problem] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  if (problem != std::errc{} || *end != '\0') return false;
  std::vector<std::string> others;
  bool is_known = false;
  for (const KnownError& error : known_errors()) {
    const std::string library = in_lower_case(error.library);
    if (std::ranges::count(error.numbers, number) == 0 ||
        (words.size() == 2 && words[0] != library))
      continue;
    if (is_known) others.push_back(library);
    if (!is_known) write_error(error, page);
    is_known = true;
  }
  page.section("See also");
  if (!others.empty()) page.paragraph("Other libraries use the same number:");
  for (const std::string& library : others)
    page.line(fmt::format("gpushim explain {} {}", library, number), Style::kCommand);
  return is_known;
}

// The whole of a pasted message, or a few words of one.
bool explain_message(const std::string& text, Page& page) {
  constexpr size_t kShortestTelling = 12;
  const PythonException pasted = {"", text, {}};
  const auto is_part_of = [&](std::string_view message) {
    return text.size() >= kShortestTelling && contains(in_lower_case(message), text);
  };
  const KnownError* error = rules::error_quoted_by(pasted);
  for (const KnownError& each : known_errors()) {
    const bool is_its = in_lower_case(each.message) == text || is_part_of(each.message) ||
                        (each.message.size() >= 2 * kShortestTelling && pasted.says(each.message));
    if (error == nullptr && is_its && !text.empty()) error = &each;
  }
  const bool is_only_a_name = error != nullptr && !contains(text, " ");
  for (const rules::KnownMessage& known : rules::known_messages()) {
    if (is_only_a_name ||
        (known.said_by(pasted).empty() && std::ranges::none_of(known.messages, is_part_of)))
      continue;
    write_kind(row_of(known.cause), known.kind, known.meaning, known.fix, page);
    return true;
  }
  if (error != nullptr) return write_error(*error, page), true;

  std::vector<const CauseRow*> rows;
  for (const CauseRow& row : all_causes()) {
    const auto is_it = [&](std::string_view message) {
      return in_lower_case(message) == text || is_part_of(message) ||
             (message.size() >= kShortestTelling && pasted.says(message));
    };
    if (std::ranges::any_of(row.messages, is_it)) rows.push_back(&row);
  }
  return write_causes(rows, page);
}

// What people call a failure, or its exit status in a shell.
bool explain_nickname(const std::string& text, Page& page) {
  constexpr std::pair<std::string_view, std::string_view> kNicknames[] = {
      {"oom", "out-of-memory other-process host-memory killed"},
      {"segfault,sigsegv,139,exit code 139,sigabrt,134,exit code 134",
       "library-crash library-missing framework-error"},
      {"sigkill,137,exit code 137,sigterm,143,exit code 143,oomkilled", "killed"},
      {"deadlock,stuck,nccl timeout", "hang"},
      {"nccl", "distributed-setup hang dev-shm-full"}};
  std::vector<const CauseRow*> rows;
  for (const auto& [nicknames, causes] : kNicknames) {
    if (std::ranges::count(split(nicknames, ','), text) == 0) continue;
    for (const std::string& id : split(causes, ' ')) rows.push_back(&row_of(id.c_str()));
  }
  return write_causes(rows, page);
}

}  // namespace

bool explain(std::string_view words, Page& page) {
  const uint64_t xid = contains(words, common::kXidLabel) ? common::XidLine(words).number : 0;
  const std::string text = xid != 0 ? fmt::format("xid {}", xid) : in_lower_case(words);
  return explain_id(text, page) || explain_number(text, page) || explain_message(text, page) ||
         explain_nickname(text, page);
}

void list_causes(Page& page) {
  std::vector<Row> rows;
  for (const CauseRow& row : all_causes())
    rows.push_back({{std::string(row.cause.id)}, {std::string(row.title)}});
  page.table(rows);
}

}  // namespace gpushim::reference
