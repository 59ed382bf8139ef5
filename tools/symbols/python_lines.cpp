// The three tables are described in CPython's Objects/lnotab_notes.txt and Objects/locations.md.
#include "tools/symbols/python_lines.h"

#include <cstring>

#include "tools/base/escape.h"

namespace gpushim {
namespace {

// Pairs of steps, in bytes and in lines, to where each line starts.
int64_t line_in_3_9(std::string_view table, int64_t line, int64_t position) {
  for (; table.size() >= 2; table.remove_prefix(2)) {
    position -= static_cast<uint8_t>(table[0]);
    if (position < 0) break;
    line += static_cast<int8_t>(table[1]);
  }
  return line;
}

// Pairs of a range's length and the step to its line.
int64_t line_in_3_10(std::string_view table, int64_t line, int64_t position) {
  for (; table.size() >= 2; table.remove_prefix(2)) {
    const bool has_line = static_cast<int8_t>(table[1]) != -128;
    if (has_line) line += static_cast<int8_t>(table[1]);
    position -= static_cast<uint8_t>(table[0]);
    if (position < 0) return has_line ? line : 0;
  }
  return 0;
}

int64_t signed_varint(std::string_view bytes) {
  int64_t value = 0;
  for (size_t index = 0; index < bytes.size() && index < 6; ++index) {
    value |= int64_t{bytes[index] & 63} << 6 * index;
    if ((bytes[index] & 64) == 0) break;
  }
  return (value & 1) != 0 ? -(value >> 1) : value >> 1;
}

// Entries of varying length. Only an entry's first byte has its top bit set.
int64_t line_in_3_11(std::string_view table, int64_t line, int64_t position) {
  for (; !table.empty(); table.remove_prefix(1)) {
    const auto head = static_cast<uint8_t>(table[0]);
    if (head < 0x80) continue;
    const int form = head >> 3 & 15;
    if (form == 13 || form == 14) line += signed_varint(table.substr(1));
    if (form == 11 || form == 12) line += form - 10;
    position -= 2 * ((head & 7) + 1);
    if (position < 0) return form == 15 ? 0 : line;
  }
  return 0;
}

}  // namespace

uint32_t python_line(uint32_t python_version, std::string_view table, uint32_t first_line,
                     int32_t position) {
  if (position < 0) return first_line;
  const auto decode = python_version >= 311   ? line_in_3_11
                      : python_version == 310 ? line_in_3_10
                                              : line_in_3_9;
  const int64_t line = decode(table, first_line, position);
  return line > 0 && line <= INT32_MAX ? static_cast<uint32_t>(line) : 0;
}

std::string python_string(std::string_view bytes, uint16_t width) {
  if (width != 2 && width != 4) width = 1;
  std::string text;
  for (; bytes.size() >= width; bytes.remove_prefix(width)) {
    char32_t point = 0;
    std::memcpy(&point, bytes.data(), width);
    // Python keeps each byte of a file's name that it could not decode as one of these surrogates.
    if (point >= 0xDC80 && point <= 0xDCFF) {
      text += static_cast<char>(point & 0xFF);
    } else {
      append_utf8(text, point);
    }
  }
  return text;
}

}  // namespace gpushim
