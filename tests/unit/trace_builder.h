// Synthetic traces for the reader's tests. They go through a real file and the real loader.
//
//   TraceBuilder trace;
//   trace.launch("gather", trace.python_stack({{"train.py", 12, "step"}}));
//   trace.fault("cuStreamSynchronize", 700);
//   trace.end(format::Ending::kSignalled, 6);
//   const Report report = build_report({trace.write()});
#pragma once

#include <deque>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "tools/trace/trace.h"

namespace gpushim {

inline constexpr format::Time kMillisecond = 1'000'000;
inline constexpr format::Time kSecond = 1000 * kMillisecond;
inline constexpr uint64_t kGib = uint64_t{1} << 30;

// A new folder, removed with all that it holds when this goes.
class TemporaryFolder {
 public:
  TemporaryFolder();
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  const std::string& path() const { return path_; }
  std::string operator/(std::string_view name) const { return path_ + '/' + std::string(name); }

 private:
  std::string path_;
};

// Makes the folders on the way. Returns the path.
std::string write_file(const std::string& path, std::string_view bytes);

// Starts as `python train.py`, pid 100 on node07, with context 1 on device 0 and its legacy default
// stream 1. Unless end() is called, it exits with status 0. References that it returns stay valid.
class TraceBuilder {
 public:
  struct PythonLine {
    std::string file;
    uint32_t line;
    std::string function;
  };

  TraceBuilder();

  format::ProcessRecord process{};
  // What the next record gets. Each event and failure moves the clock on by a millisecond.
  format::Time now = 1000 * kSecond;
  format::Epoch epoch = 1;
  uint32_t thread = 100;
  format::Id context = 1;
  uint64_t stream = 1;

  // Any record of any section, as it is. Returns its id.
  template <typename Record>
  format::Id add(const Record& record) {
    return add_bytes(Record::kSection, &record, sizeof record);
  }
  template <typename Record>
  Record& at(format::Id id) {
    return *static_cast<Record*>(bytes_at(Record::kSection, id));
  }
  template <typename Record>
  Record& append() {
    return at<Record>(add(Record{}));
  }
  void set_dropped(format::Section section, uint64_t count) { dropped_[section] = count; }

  format::Text text(std::string_view bytes);
  // These two give the same id for the same name.
  format::Id entry_point(const std::string& name);
  format::Id kernel(const std::string& name);
  // Innermost first.
  format::Stacks python_stack(const std::vector<PythonLine>& lines);
  // One frame in each module, innermost first.
  format::Stacks native_stack(const std::vector<std::string>& modules);

  void set_arguments(const std::vector<std::string>& arguments);
  format::NoteRecord& note(format::NoteKind kind, std::string_view name, std::string_view value);
  void variable(std::string_view name, std::string_view value);
  format::Id add_context(int32_t device);
  // In the current context. Returns its serial number.
  uint64_t add_stream(format::StreamKind kind);

  // Calls that succeeded. All that follows counts its own call.
  void call(const std::string& name, uint64_t times = 1);
  // A call that returned success, on the current stream. Each has an epoch of its own.
  format::EventRecord& event(format::EventKind kind, const std::string& name,
                             format::Stacks stacks = {});
  format::EventRecord& launch(const std::string& kernel_name, format::Stacks stacks = {},
                              uint32_t blocks = 1);
  // Successful waits: all that was queued on the stream, or in the context, has finished.
  void synchronize_stream();
  void synchronize_context();
  // A call that the current thread has entered and not left.
  format::ThreadRecord& enter(const std::string& name, format::Stacks stacks = {});
  // Returns the record that the reader takes for the last of this call and code, to fill in.
  format::Failure& fail(const std::string& name, int32_t code, format::Stacks stacks = {});
  // The first error to break a context. Returns the record in its reserved slot.
  format::Failure& fault(const std::string& name, int32_t code, format::Stacks stacks = {});
  // The program destroys the broken context, and goes on in a new one.
  void reset_context();
  // A failed allocation on device 0, which has 16 GiB, and what was held and free then.
  format::Failure& run_out(uint64_t asked, uint64_t free_bytes, format::Stacks stacks = {});
  // The owner has a block on device 0.
  void hold(const std::string& owner, uint64_t bytes);
  // Python dies of an exception at train.py:7; or a prompt shows one, and goes on.
  void raise(std::string_view type, std::string_view message);
  void show_at_prompt(std::string_view type, std::string_view message);
  // kUnrecorded makes it vanish.
  void end(format::Ending ending, int32_t code = 0);

  std::string bytes() const;
  // Returns the path. With none given, the file lasts as long as the builder.
  std::string write(const std::string& path = "") const;
  Trace load() const;

 private:
  struct alignas(64) Line {
    std::array<char, 64> bytes;
  };
  struct Records {
    uint32_t width = 0;
    std::deque<std::vector<Line>> each;
  };

  format::Id add_bytes(format::Section section, const void* record, uint32_t size);
  void* bytes_at(format::Section section, format::Id id);
  format::DeviceRecord& device();
  format::Time tick() { return now += kMillisecond; }

  TemporaryFolder folder_;
  std::string text_;
  std::map<format::Section, Records> records_;
  std::map<format::Section, uint64_t> dropped_;
  std::map<std::string, format::Id> entry_points_;
  std::map<std::string, format::Id> kernels_;
  std::map<std::pair<format::Id, int32_t>, format::Id> errors_;
  std::map<format::Id, uint64_t> calls_;
};

}  // namespace gpushim
