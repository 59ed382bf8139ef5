// Takes any bytes as a trace, through the parser, the analysis and the rules to each output format.
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <nlohmann/json.hpp>
#include <random>
#include <sstream>

#include "tools/base/escape.h"
#include "tools/base/words.h"
#include "tools/output/json/json.h"
#include "tools/output/text/text.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* bytes, size_t size, size_t most);
extern "C" int __real_stat(const char* path, struct stat* status);

namespace gpushim {
namespace {

const int input = memfd_create("trace", 0);
const std::string input_path = "/proc/self/fd/" + std::to_string(input);
bool is_reading = false;

void require(bool holds, const std::string& otherwise) {
  if (holds) return;
  std::fprintf(stderr, "%s\n", printable(otherwise).c_str());
  std::abort();
}

void check_outputs(const Report& report) {
  for (const bool full : {false, true}) {
    std::ostringstream text;
    write_text(report, {.full = full}, text);
    for (const std::string& line : split(text.str(), '\n')) {
      require(printable(line) == line, "a line could act on a terminal: " + line);
    }
  }
  std::ostringstream json;
  write_json(report, json);
  require(nlohmann::json::accept(json.str()), "the JSON is not valid");
}

void check(const uint8_t* bytes, size_t size) {
  require(ftruncate(input, static_cast<off_t>(size)) == 0 &&
              pwrite(input, bytes, size, 0) == static_cast<ssize_t>(size),
          "cannot write the input");
  is_reading = true;
  const Report report = build_report({input_path});
  for (const std::string& reason : report.unreadable) {
    require(!contains(reason, kUnforeseenDamage), reason);
  }
  if (!report.processes.empty()) check_outputs(report);
  is_reading = false;
}

// Most of a trace is names and counters, so blind changes would seldom meet a record that matters.
// This picks a section first, then a record, then a field.
void change_a_record(uint8_t* bytes, size_t size, std::mt19937& random) {
  format::FileHeader header;
  std::memcpy(&header, bytes, sizeof header);
  const format::SectionHeader& section =
      header.sections[random() % static_cast<size_t>(format::Section::kCount)];
  const uint64_t width = section.record_size;
  if (section.count == 0 || width < 8 || section.offset > size ||
      width * section.count > size - section.offset) {
    return;
  }
  const auto any_record = [&] { return bytes + section.offset + random() % section.count * width; };
  uint8_t* const record = any_record();
  const size_t field = random() % (width / 8) * 8;
  const std::array<uint64_t, 6> values = {0,         random() % 32,     random() % 1000,
                                          INT32_MAX, uint64_t{1} << 63, UINT64_MAX};
  const uint64_t value = values[random() % values.size()];
  switch (random() % 4) {
    case 0:
      std::memcpy(record + field, &value, 8);
      break;
    case 1:
      std::memcpy(record + random() % (width / 4) * 4, &value, 4);
      break;
    case 2:
      std::memmove(record + field, any_record() + field, 8);
      break;
    default:
      LLVMFuzzerMutate(record + field, 8, 8);
  }
}

}  // namespace
}  // namespace gpushim

// A trace names libraries and source files. The reader looks at each before opening it, and here
// finds none, so an input behaves alike on every machine and opens nothing of this one's.
extern "C" int __wrap_stat(const char* path, struct stat* status) {
  if (!gpushim::is_reading || path == gpushim::input_path) return __real_stat(path, status);
  errno = ENOENT;
  return -1;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* bytes, size_t size, size_t most, unsigned seed) {
  constexpr size_t kHeader = sizeof(gpushim::format::FileHeader);
  std::mt19937 random(seed);
  if (size < kHeader || random() % 8 == 0) return LLVMFuzzerMutate(bytes, size, most);
  if (random() % 8 == 0) LLVMFuzzerMutate(bytes, kHeader / 2, kHeader / 2);
  for (size_t count = 1 + random() % 12; count > 0; --count)
    gpushim::change_a_record(bytes, size, random);
  return size;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  gpushim::check(bytes, size);
  return 0;
}
