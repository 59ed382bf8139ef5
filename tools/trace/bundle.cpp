#include "tools/trace/bundle.h"

#define ZLIB_CONST
#include <fmt/core.h>
#include <zlib.h>

#include <charconv>
#include <stdexcept>

#include "tools/base/words.h"
#include "tools/platform/file.h"

namespace gpushim {
namespace {

constexpr std::string_view kMagic = "gpushim bundle ";
constexpr size_t kVersion = 1;
constexpr int kGzipWindow = 16 + MAX_WBITS;
constexpr const char* kDamaged = "it is truncated or damaged: copy it again, as a binary file";

struct Unzipped {
  std::string bytes;
  // Its checksum was reached, and is right.
  bool is_whole = false;
};

// It stops once it has more than `most`. The output grows as it goes, since a size that a file
// declares may be false.
Unzipped unzip(std::string_view packed, size_t most) {
  z_stream stream{};
  if (inflateInit2(&stream, kGzipWindow) != Z_OK) throw std::bad_alloc();
  stream.next_in = reinterpret_cast<const Bytef*>(packed.data());
  stream.avail_in = packed.size();
  std::string bytes;
  int status = Z_OK;
  while (status == Z_OK && bytes.size() <= most) {
    bytes.resize(std::min(most + 1, 2 * bytes.size() + packed.size() + 1));
    stream.next_out = reinterpret_cast<Bytef*>(bytes.data() + stream.total_out);
    stream.avail_out = bytes.size() - stream.total_out;
    status = inflate(&stream, Z_NO_FLUSH);
    bytes.resize(stream.total_out);
  }
  inflateEnd(&stream);
  return {std::move(bytes), status == Z_STREAM_END};
}

Unzipped contents(const std::string& path, size_t most) {
  const os::File file(path);
  std::string bytes(std::min<uint64_t>(file.status().size, most + 1), '\0');
  bytes.resize(file.read(0, bytes.data(), bytes.size()));
  return bytes.starts_with("\x1f\x8b") ? unzip(bytes, most) : Unzipped{std::move(bytes), true};
}

class Parser {
 public:
  explicit Parser(std::string_view text) : rest_(text) {}

  size_t number() {
    size_t value = 0;
    const auto [stop, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error != std::errc{}) throw std::runtime_error(kDamaged);
    line(stop - rest_.data());
    return value;
  }

  Strings strings() {
    const size_t count = number();
    // An empty string is ten times as large in memory as in the file.
    constexpr size_t kMostStrings = 1 << 24;
    if (count > kMostStrings - strings_) throw std::runtime_error(kDamaged);
    strings_ += count;
    Strings list;
    while (list.size() < count) list.emplace_back(line(number()));
    return list;
  }

 private:
  std::string_view line(size_t size) {
    if (size >= rest_.size() || rest_[size] != '\n') throw std::runtime_error(kDamaged);
    const std::string_view found = rest_.substr(0, size);
    rest_.remove_prefix(size + 1);
    return found;
  }

  std::string_view rest_;
  size_t strings_ = 0;
};

void append(const Strings& list, std::string& text) {
  text += fmt::format("{}\n", list.size());
  for (const std::string& each : list) text += fmt::format("{}\n{}\n", each.size(), each);
}

}  // namespace

bool is_bundle(const std::string& path) {
  try {
    // Enough for gzip's header with a file's name, and its first table of codes.
    return contents(path, 8192).bytes.starts_with(kMagic);
  } catch (const std::runtime_error&) {
    return false;
  }
}

Answers read_bundle(const std::string& path) {
  const Unzipped file = contents(path, kLargestBundle);
  if (file.bytes.size() > kLargestBundle)
    throw std::runtime_error(fmt::format("it holds over {}", bytes_text(kLargestBundle)));
  if (!file.is_whole || !file.bytes.starts_with(kMagic)) throw std::runtime_error(kDamaged);
  Parser parser(std::string_view(file.bytes).substr(kMagic.size()));
  if (const size_t version = parser.number(); version > kVersion) {
    throw std::runtime_error(
        fmt::format("it has bundle version {}, and this gpushim reads up to {}: use a newer one",
                    version, kVersion));
  }
  Answers answers;
  for (size_t left = parser.number(); left != 0; --left) {
    Strings question = parser.strings();
    answers[std::move(question)] = parser.strings();
  }
  return answers;
}

std::string bundle_bytes(const Answers& answers) {
  std::string text = fmt::format("{}{}\n{}\n", kMagic, kVersion, answers.size());
  for (const auto& [question, answer] : answers) {
    append(question, text);
    append(answer, text);
    if (text.size() > kLargestBundle) {
      throw std::runtime_error(
          fmt::format("the bundle would hold over {}: name the traces of a few ranks",
                      bytes_text(kLargestBundle)));
    }
  }
  return gzipped(text);
}

std::string gzipped(std::string_view bytes) {
  z_stream stream{};
  if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, kGzipWindow, MAX_MEM_LEVEL,
                   Z_DEFAULT_STRATEGY) != Z_OK)
    throw std::bad_alloc();
  std::string packed(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream.avail_in = bytes.size();
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = packed.size();
  deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

std::string gunzipped(std::string_view packed, size_t most) {
  Unzipped found = unzip(packed, most);
  if (!found.is_whole) throw std::runtime_error(kDamaged);
  return std::move(found.bytes);
}

}  // namespace gpushim
