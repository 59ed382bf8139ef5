#include "tools/trace/dump_paths.h"

#include <chrono>
#include <filesystem>

#include "shim/common/run_folder.h"

namespace gpushim {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kDefaultName = "core_%t_%h_%p.nvcudmp";
constexpr std::string_view kTimeField = "%t";
// Files' times are coarse, and a file server has its own clock.
constexpr std::chrono::seconds kClockSlack{2};

std::string with_field(std::string name, std::string_view field, std::string_view value) {
  for (size_t at = name.find(field); at != std::string::npos;
       at = name.find(field, at + value.size())) {
    name.replace(at, field.size(), value);
  }
  return name;
}

// Whether the name is the pattern, with some time for its %t.
bool fits(const std::string& name, const std::string& pattern) {
  const size_t at = pattern.find(kTimeField);
  if (at >= name.size()) return false;
  const std::string time = name.substr(at, name.find_first_not_of("0123456789", at) - at);
  return with_field(pattern, kTimeField, time) == name;
}

// A named pipe is no regular file, and opening it would wait for ever.
bool was_written_during(const fs::path& path, const Trace& trace) {
  std::error_code unknown;
  if (!fs::is_regular_file(path, unknown)) return false;
  const auto written =
      std::chrono::file_clock::to_sys(fs::last_write_time(path, unknown)).time_since_epoch();
  const auto at = [&](format::Time time) { return std::chrono::nanoseconds(trace.unix_ns(time)); };
  return !unknown && written + kClockSlack >= at(trace.process.started) &&
         (trace.process.ended == 0 || written - kClockSlack <= at(trace.process.ended));
}

}  // namespace

std::string dump_beside(const Trace& trace) {
  const size_t unique = trace.path.rfind('-');
  if (trace.process.settings.blame != format::Blame::kDump || unique == std::string::npos)
    return {};
  const std::string path = trace.path.substr(0, unique) + common::kDumpExtension;
  std::error_code unknown;
  return fs::exists(path, unknown) ? path : "";
}

std::string dump_named_by_driver(const Trace& trace) {
  if (trace.variable("CUDA_ENABLE_COREDUMP_ON_EXCEPTION") != "1") return {};
  std::string name(trace.variable("CUDA_COREDUMP_FILE").value_or(kDefaultName));
  name = with_field(name, "%h", trace.text(trace.process.host));
  name = with_field(name, "%p", std::to_string(trace.process.pid));
  const fs::path path = fs::path(trace.text(trace.process.directory)) / name;
  const std::string pattern = path.filename().string();
  if (pattern.find(kTimeField) == std::string::npos)
    return was_written_during(path, trace) ? path.string() : "";
  std::error_code unknown;
  for (fs::directory_iterator each(path.parent_path(), unknown), end; each != end;
       each.increment(unknown)) {
    if (fits(each->path().filename().string(), pattern) && was_written_during(*each, trace))
      return each->path().string();
  }
  return {};
}

}  // namespace gpushim
