#include "tools/trace/trace_bytes.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <stdexcept>

#include "shim/format/settings.h"
#include "tools/trace/bundle.h"

namespace gpushim {
namespace {

// Most of a trace is zeros, which are not worth compressing. The rest is kept as numbered pages.
using PageNumber = uint32_t;
constexpr size_t kPage = 4096;
constexpr size_t kNumberedPage = sizeof(PageNumber) + kPage;

}  // namespace

TraceBytes::TraceBytes(const std::string& path, os::File::Access access)
    : file_(std::in_place, path, access) {}

TraceBytes::TraceBytes(const Strings& packed) : is_live_(number_at(packed, 0) != 0) {
  if (packed.size() < 3)
    throw std::runtime_error(packed.empty() ? "the bundle lacks it" : packed[0]);
  copy_.resize(std::min(number_at(packed, 1), format::kMaxTraceSize));
  const std::string pages = gunzipped(packed[2], (copy_.size() / kPage + 1) * kNumberedPage);
  for (size_t at = 0; at + kNumberedPage <= pages.size(); at += kNumberedPage) {
    PageNumber number = 0;
    std::memcpy(&number, &pages[at], sizeof number);
    amend_copy(uint64_t{number} * kPage, &pages[at + sizeof number], kPage);
  }
}

bool TraceBytes::is_locked_by_writer() {
  if (file_) is_live_ = file_->is_locked_by_writer();
  return is_live_;
}

size_t TraceBytes::read(uint64_t offset, void* bytes, size_t size) {
  if (!file_)
    return offset < copy_.size() ? copy_.copy(static_cast<char*>(bytes), size, offset) : 0;
  const size_t count = file_->read(offset, bytes, size);
  amend_copy(offset, bytes, count);
  return count;
}

void TraceBytes::write(uint64_t offset, const void* bytes, size_t size) const {
  if (file_) file_->write(offset, bytes, size);
}

void TraceBytes::keep_copy() { copy_.resize(std::min(size(), format::kMaxTraceSize)); }

void TraceBytes::amend_copy(uint64_t offset, const void* bytes, size_t size) {
  if (offset < copy_.size())
    std::memcpy(&copy_[offset], bytes, std::min<uint64_t>(size, copy_.size() - offset));
}

Strings TraceBytes::packed() const {
  constexpr std::array<char, kPage> kZeros{};
  std::string pages;
  for (PageNumber number = 0; number * kPage < copy_.size(); ++number) {
    const std::string_view page = std::string_view(copy_).substr(number * kPage, kPage);
    if (page == std::string_view(kZeros.data(), page.size())) continue;
    pages.append(reinterpret_cast<const char*>(&number), sizeof number).append(page);
    pages.append(kPage - page.size(), '\0');
  }
  return {is_live_ ? "1" : "0", std::to_string(copy_.size()), gzipped(pages)};
}

}  // namespace gpushim
