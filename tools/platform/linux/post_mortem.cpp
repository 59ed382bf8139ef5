#include "tools/platform/post_mortem.h"

#include <array>
#include <cstdio>
#include <fstream>
#include <memory>
#include <optional>

#include "tools/base/escape.h"
#include "tools/base/words.h"

namespace gpushim::os {
namespace {

std::optional<uint64_t> kills_in(const std::string& path) {
  std::ifstream counters(path);
  std::string name;
  for (uint64_t count = 0; counters >> name >> count;) {
    if (name == "oom_kill") return count;
  }
  return std::nullopt;
}

}  // namespace

std::vector<MissingLibrary> loader_complaints(const std::string& program,
                                              const ChildEnding& ending) {
  constexpr int32_t kLoaderFailed = 127;
  if (ending.kind != format::Ending::kExited || ending.code != kLoaderFailed) return {};
  // ldd has the loader search just as it did, and runs none of the program.
  const std::string command =
      "LC_ALL=C ldd -- \"$(command -v -- " + shell_word(program) + ")\" 2>/dev/null </dev/null";
  // NOLINTNEXTLINE(bugprone-command-processor): the one word that is not ours is quoted.
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> output(popen(command.c_str(), "re"),
                                                               pclose);
  std::vector<MissingLibrary> complaints;
  std::array<char, 4096> line{};
  while (output && std::fgets(line.data(), line.size(), output.get()) != nullptr) {
    const std::string_view text = line.data();
    const size_t end = text.find(" => not found");
    if (end == std::string_view::npos) continue;
    const size_t start = text.find_first_not_of('\t');
    complaints.push_back({std::string(text.substr(start, end - start)), ""});
  }
  return complaints;
}

// The lines of /proc/self/cgroup are "0::PATH" in version 2, and "N:memory:PATH" in version 1.
uint64_t memory_kill_count() {
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const std::vector<std::string> fields = split(line, ':');
    if (fields.size() != 3 || (!fields[1].empty() && fields[1] != "memory")) continue;
    const auto count =
        kills_in(fields[1].empty() ? "/sys/fs/cgroup" + fields[2] + "/memory.events"
                                   : "/sys/fs/cgroup/memory" + fields[2] + "/memory.oom_control");
    if (count) return *count;
  }
  return kills_in("/proc/vmstat").value_or(0);
}

}  // namespace gpushim::os
