// NVIDIA documents PTX and the wrapper around a fatbin. The other two headers are as its own
// fatbinary and ptxas write them, and anything else is left unread.
#include "shim/probes/image_targets.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <string_view>

namespace gpushim::probes {
namespace {

using format::ImageTarget;
using Targets = std::span<ImageTarget>;

struct Wrapper {
  static constexpr std::string_view kMagic = "\xB1\x43\x62\x46";
  uint32_t magic;
  uint32_t version;
  const char* fatbin;
};

struct Fatbin {
  static constexpr std::string_view kMagic = "\x50\xED\x55\xBA";
  uint32_t magic;
  uint16_t version;
  uint16_t header_size;
  uint64_t entries_size;
};

struct FatbinEntry {
  enum Kind : uint16_t { kPtx = 1, kCubin = 2 };
  Kind kind;
  uint16_t version;
  uint32_t header_size;
  uint64_t payload_size;
  uint64_t unused;
  uint16_t minor;
  uint16_t major;
  uint32_t architecture;
};

template <typename Header>
Header header_at(const char* bytes) {
  Header header;
  std::memcpy(&header, bytes, sizeof header);
  return header;
}

// A byte at a time, since text may end before the magic would.
bool has_magic(const char* image, std::string_view magic) {
  return std::ranges::all_of(magic, [&](char wanted) { return *image++ == wanted; });
}

void add(Targets targets, uint32_t architecture, uint32_t ptx_major = 0, uint32_t ptx_minor = 0) {
  const ImageTarget added = {static_cast<uint16_t>(architecture), static_cast<uint8_t>(ptx_major),
                             static_cast<uint8_t>(ptx_minor)};
  for (ImageTarget& target : targets) {
    if (target.architecture == 0) target = added;
    if (std::memcmp(&target, &added, sizeof added) == 0) return;
  }
}

void read_fatbin(const char* image, Targets targets) {
  const auto fatbin = header_at<Fatbin>(image);
  if (fatbin.version != 1) return;
  const char* next = image + fatbin.header_size;
  for (uint64_t left = fatbin.entries_size; left >= sizeof(FatbinEntry);) {
    const auto entry = header_at<FatbinEntry>(next);
    if (entry.header_size < sizeof entry || entry.header_size > left ||
        entry.payload_size > left - entry.header_size) {
      return;
    }
    if (entry.kind == FatbinEntry::kPtx) add(targets, entry.architecture, entry.major, entry.minor);
    if (entry.kind == FatbinEntry::kCubin) add(targets, entry.architecture);
    next += entry.header_size + entry.payload_size;
    left -= entry.header_size + entry.payload_size;
  }
}

// The architecture is a byte of the ELF header's flags. Version 8 of the ABI moved it up by one.
void read_cubin(const char* image, Targets targets) {
  constexpr size_t kAbiVersion = 8;
  constexpr size_t kMachine = 18;
  constexpr size_t kFlags = 48;
  constexpr uint16_t kCuda = 190;
  if (header_at<uint16_t>(image + kMachine) != kCuda || image[kAbiVersion] > 8) return;
  add(targets, header_at<uint8_t>(image + kFlags + (image[kAbiVersion] == 8 ? 1 : 0)));
}

// Takes the text up to the end of the first number after `label`.
uint32_t number_after(std::string_view& text, std::string_view label) {
  const size_t at = text.find(label);
  text.remove_prefix(at != std::string_view::npos ? at + label.size() : text.size());
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  uint32_t number = 0;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), number).ptr;
  text.remove_prefix(end - text.data());
  return number;
}

void read_ptx(const char* image, Targets targets) {
  constexpr size_t kLongestPreamble = 8192;
  std::string_view text(image, strnlen(image, kLongestPreamble));
  const uint32_t major = number_after(text, ".version");
  const uint32_t minor = number_after(text, ".");
  number_after(text, ".target");
  const uint32_t architecture = number_after(text, "_");
  if (major != 0) add(targets, architecture, major, minor);
}

}  // namespace

void read_image_targets(const void* image, Targets targets) {
  const auto* bytes = static_cast<const char*>(image);
  if (bytes != nullptr && has_magic(bytes, Wrapper::kMagic))
    bytes = header_at<Wrapper>(bytes).fatbin;
  if (bytes == nullptr) return;
  if (has_magic(bytes, Fatbin::kMagic)) {
    read_fatbin(bytes, targets);
  } else if (has_magic(bytes, "\177ELF")) {
    read_cubin(bytes, targets);
  } else {
    read_ptx(bytes, targets);
  }
}

}  // namespace gpushim::probes
