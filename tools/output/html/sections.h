// The data that the page's scripts draw.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "tools/diagnosis/job/report.h"
#include "tools/output/export/json_object.h"

namespace gpushim::html {

// Every text and list passes through here, and is cut to a multiple of `room`. A page that comes
// out too large is written again with less.
class Writer {
 public:
  Writer(const Report& its_report, size_t its_room)
      : report(its_report), process(its_report.subject()), room(its_room) {}

  const Report& report;
  const Process& process;
  const size_t room;

  std::string text(std::string_view bytes) const;
  std::vector<std::string> texts(const std::vector<std::string>& lines) const;

  // The JSON of the first `most` items.
  template <typename Items, typename Convert>
  static std::vector<std::string> each(const Items& items, size_t most, const Convert& convert) {
    std::vector<std::string> values;
    for (const auto& item : items) {
      if (values.size() == most) break;
      values.push_back(convert(item).json());
    }
    return values;
  }

  // Indexes into the page's tables, where each is kept once.
  size_t name(std::string_view bytes);
  size_t stack(const Stack& stack);
  void add_tables(JsonObject& data) const;

 private:
  // Values in the order that they were first seen.
  struct Unique {
    size_t index_of(const std::string& value);
    std::vector<std::string> values;
    std::map<std::string, size_t> indexes;
  };

  std::vector<std::string> frames(const std::vector<Frame>& all, const std::vector<Frame>& own);
  const std::string& source(const Frame& frame);

  Unique names_;
  Unique frames_;
  std::vector<std::string> stacks_;
  std::map<Stack, size_t> stack_indexes_;
  std::map<std::pair<std::string, uint32_t>, std::string> sources_;
};

// The verdict, the failure, the processes and what the program did.
void add_summary(Writer& writer, JsonObject& data);
void add_suspects(Writer& writer, JsonObject& data);
void add_lanes(Writer& writer, const Trace& trace, JsonObject& data);
void add_memory(Writer& writer, JsonObject& data);
// Libraries, versions and settings.
void add_setup(Writer& writer, JsonObject& data);

}  // namespace gpushim::html
