#include "tools/base/escape.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstdint>

#include "tools/base/words.h"

namespace gpushim {
namespace {

bool is_continuation(char byte) { return (byte & 0xC0) == 0x80; }

bool is_safe(char32_t point) {
  const auto within = [&](char32_t low, char32_t high) { return point >= low && point <= high; };
  return within(0x20, 0x10FFFF) && !within(0x7F, 0x9F) && !within(0xD800, 0xDFFF) &&
         !within(0x2028, 0x202E) && !within(0x2066, 0x2069);
}

// The length of the first character, or 0 if it must be escaped.
size_t safe_length(std::string_view bytes) {
  const auto first = static_cast<uint8_t>(bytes[0]);
  const size_t length = std::countl_one(first);
  if (length == 0) return is_safe(first) ? 1 : 0;
  if (length > std::min<size_t>(4, bytes.size())) return 0;
  char32_t point = first & (0x7F >> length);
  for (size_t index = 1; index < length; ++index) point = point << 6 | (bytes[index] & 0x3F);
  // Encoding it again catches overlong forms and bad continuations alike.
  std::string encoded;
  append_utf8(encoded, point);
  return is_safe(point) && encoded == bytes.substr(0, length) ? length : 0;
}

}  // namespace

std::string replaced(std::string_view text, char letter, std::string_view replacement) {
  std::string result;
  for (const char& each : text) result += each == letter ? replacement : std::string_view(&each, 1);
  return result;
}

std::string printable(std::string_view bytes) {
  std::string text;
  while (!bytes.empty()) {
    const size_t length = safe_length(bytes);
    if (length == 0) text += fmt::format("\\x{:02x}", static_cast<uint8_t>(bytes[0]));
    text += bytes.substr(0, length);
    bytes.remove_prefix(std::max<size_t>(length, 1));
  }
  return text;
}

std::string shell_word(std::string_view bytes) {
  constexpr std::string_view kPlain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=/.,:@%";
  if (!bytes.empty() && bytes.find_first_not_of(kPlain) == std::string_view::npos) {
    return std::string(bytes);
  }
  if (printable(bytes) == bytes) return "'" + replaced(bytes, '\'', "'\\''") + "'";
  return "$'" + printable(replaced(replaced(bytes, '\\', "\\\\"), '\'', "\\x27")) + "'";
}

std::string shell_command(const std::vector<std::string>& words) {
  std::vector<std::string> quoted(words.size());
  std::transform(words.begin(), words.end(), quoted.begin(), shell_word);
  return joined(quoted, " ");
}

void append_utf8(std::string& text, char32_t code_point) {
  if (code_point > 0x10FFFF) code_point = 0xFFFD;
  if (code_point < 0x80) {
    text += static_cast<char>(code_point);
    return;
  }
  int rest = code_point < 0x800 ? 1 : code_point < 0x10000 ? 2 : 3;
  text += static_cast<char>(0xFF80 >> rest | code_point >> 6 * rest);
  while (rest-- > 0) text += static_cast<char>(0x80 | (code_point >> 6 * rest & 0x3F));
}

size_t character_count(std::string_view utf8) {
  return utf8.size() - std::count_if(utf8.begin(), utf8.end(), is_continuation);
}

std::string clipped(std::string_view utf8, size_t characters) {
  if (character_count(utf8) <= characters) return std::string(utf8);
  size_t end = 0;
  for (size_t kept = 0; kept + 3 < characters; ++kept) {
    for (++end; is_continuation(utf8[end]);) ++end;
  }
  return std::string(utf8.substr(0, end)) + "...";
}

}  // namespace gpushim
