// Everything that a report takes from the machine it is made on passes through here: traces, names
// in libraries, lines of source, the time. A bundle keeps the answers, and an open bundle gives
// them back. A lookup that went around this would make a bundle's report differ, and would let a
// stranger's trace quote the reader's own files.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace gpushim {

using Strings = std::vector<std::string>;
// By question. A question's first string is its kind. Released bundles hold these, so the form of
// a kind's question and answer may only be added to.
using Answers = std::map<Strings, Strings>;

// The kinds that a bundle lists for its user.
namespace lookup {
// A library's path, its identity and an offset.
inline constexpr const char* kNativeFrames = "native frames";
// A working directory, a file and a line's number.
inline constexpr const char* kSourceLine = "source line";
// A trace's path.
inline constexpr const char* kEndOfTrace = "end of trace";
inline constexpr const char* kCoreDump = "core dump";
}  // namespace lookup

// What `find` says; or with a bundle open, what it said then. That may be empty, or damaged.
Strings looked_up(const Strings& question, const std::function<Strings()>& find);

// Zero if it is missing, or is no number.
uint64_t number_at(const Strings& answer, size_t index);

// One at a time. Without one, every lookup is made afresh.
class Lookups {
 public:
  // Records.
  Lookups();
  // Replays.
  explicit Lookups(Answers answers);
  ~Lookups();
  Lookups(const Lookups&) = delete;
  Lookups& operator=(const Lookups&) = delete;

  static const Lookups* current();
  bool is_replay() const { return is_replay_; }
  const Answers& answers() const { return answers_; }

 private:
  friend Strings looked_up(const Strings& question, const std::function<Strings()>& find);
  Answers answers_;
  bool is_replay_ = false;
};

}  // namespace gpushim
