#include "tools/cli/status_line.h"

#include <fmt/core.h>

#include <filesystem>
#include <iostream>

#include "tools/base/words.h"
#include "tools/platform/host.h"

namespace gpushim::cli {
namespace {

constexpr size_t kManyTraces = 8;
constexpr std::chrono::milliseconds kInterval(100);

bool output_is_pipe() {
  std::error_code unknown;
  return std::filesystem::is_fifo("/dev/stdout", unknown);
}

}  // namespace

StatusLine::StatusLine(bool is_wanted)
    : is_allowed_(is_wanted && os::prepare_terminal(stderr) && !output_is_pipe()) {}

void StatusLine::reading(size_t index, size_t count) {
  const bool is_due = Clock::now() - last_ >= kInterval;
  if (!is_due && (is_long_ || count < kManyTraces)) return;
  is_long_ = true;
  show(fmt::format("Reading trace {} of {}", number_text(index + 1), number_text(count)));
}

void StatusLine::show(std::string_view text) {
  if (!is_allowed_ || (!is_long_ && Clock::now() - last_ < kInterval)) return;
  std::cerr << fmt::format("\r{:{}}", text, width_);
  width_ = std::max(width_, text.size());
  last_ = Clock::now();
}

void StatusLine::clear() {
  if (width_ != 0) std::cerr << '\r' + std::string(width_, ' ') + '\r';
  width_ = 0;
}

}  // namespace gpushim::cli
