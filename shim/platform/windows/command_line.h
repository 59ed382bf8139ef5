#pragma once

#include <span>

namespace gpushim::platform {

// Splits a line that ends with a zero byte, in place, as Microsoft's C runtime does. Each argument
// in the result ends with a zero byte.
inline std::span<char> split_command_line(std::span<char> line) {
  const char* from = line.data();
  char* to = line.data();
  for (bool is_program = true; *from != '\0'; is_program = false) {
    for (bool is_quoted = false; *from != '\0' && (is_quoted || (*from != ' ' && *from != '\t'));) {
      size_t slashes = 0;
      for (; !is_program && *from == '\\'; ++from) ++slashes;
      const bool is_quote = *from == '"';
      for (size_t left = is_quote ? slashes / 2 : slashes; left > 0; --left) *to++ = '\\';
      if (!is_quote) {
        if (slashes == 0) *to++ = *from++;
      } else if (slashes % 2 == 1) {
        *to++ = *from++;
      } else if (is_quoted && !is_program && from[1] == '"') {
        *to++ = '"';
        from += 2;
      } else {
        is_quoted = !is_quoted;
        ++from;
      }
    }
    while (*from == ' ' || *from == '\t') ++from;
    *to++ = '\0';
  }
  return line.first(to - line.data());
}

}  // namespace gpushim::platform
