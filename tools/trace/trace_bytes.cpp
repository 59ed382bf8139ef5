#include "tools/trace/trace_bytes.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <stdexcept>

#include "shim/format/settings.h"
#include "tools/trace/bundle.h"

namespace gpushim {
namespace {

using PageNumber = uint32_t;
constexpr size_t kPage = 4096;
constexpr size_t kNumberedPage = sizeof(PageNumber) + kPage;

bool is_zero(std::string_view bytes) {
  static constexpr std::array<char, kPage> kZeros{};
  return bytes == std::string_view(kZeros.data(), bytes.size());
}

// Calls `visit(page, place in the page, place in the range, size)` for each page of a range.
void for_pages(uint64_t offset, size_t size, const auto& visit) {
  for (size_t done = 0; done < size;) {
    const size_t within = (offset + done) % kPage;
    const size_t part = std::min(size - done, kPage - within);
    visit(static_cast<PageNumber>((offset + done) / kPage), within, done, part);
    done += part;
  }
}

}  // namespace

TraceBytes::TraceBytes(const std::string& path, os::File::Access access)
    : file_(std::in_place, path, access), size_(file_->status().size) {}

TraceBytes::TraceBytes(const Strings& packed)
    : size_(std::min(number_at(packed, 1), format::kMaxTraceSize)),
      is_live_(number_at(packed, 0) != 0) {
  if (packed.size() < 3)
    throw std::runtime_error(packed.empty() ? "the bundle lacks it" : packed[0]);
  const std::string pages = gunzipped(packed[2], (size_ / kPage + 1) * kNumberedPage);
  for (size_t at = 0; at + kNumberedPage <= pages.size(); at += kNumberedPage) {
    PageNumber number = 0;
    std::memcpy(&number, &pages[at], sizeof number);
    pages_[number] = pages.substr(at + sizeof number, kPage);
  }
}

bool TraceBytes::is_locked_by_writer() {
  if (file_) is_live_ = file_->is_locked_by_writer();
  return is_live_;
}

size_t TraceBytes::read(uint64_t offset, void* bytes, size_t size) {
  if (!file_) {
    size = offset < size_ ? std::min<uint64_t>(size, size_ - offset) : 0;
    std::fill_n(static_cast<char*>(bytes), size, 0);
    for_pages(offset, size, [&](PageNumber number, size_t within, size_t done, size_t part) {
      if (const auto page = pages_.find(number); page != pages_.end())
        page->second.copy(static_cast<char*>(bytes) + done, part, within);
    });
    return size;
  }
  const size_t count = file_->read(offset, bytes, size);
  amend_copy(offset, bytes, count);
  return count;
}

void TraceBytes::write(uint64_t offset, const void* bytes, size_t size) const {
  if (file_) file_->write(offset, bytes, size);
}

void TraceBytes::amend_copy(uint64_t offset, const void* bytes, size_t size) {
  if (!is_copying_) return;
  for_pages(offset, size, [&](PageNumber number, size_t within, size_t done, size_t part) {
    const std::string_view piece(static_cast<const char*>(bytes) + done, part);
    if (pages_.contains(number) || !is_zero(piece))
      pages_.try_emplace(number, kPage, '\0').first->second.replace(within, part, piece);
  });
}

Strings TraceBytes::packed() const {
  std::string pages;
  for (const auto& [number, page] : pages_)
    pages.append(reinterpret_cast<const char*>(&number), sizeof number).append(page);
  return {is_live_ ? "1" : "0", std::to_string(size_), gzipped(pages)};
}

}  // namespace gpushim
