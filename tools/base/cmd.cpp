#include "tools/base/cmd.h"

#include "tools/base/escape.h"

namespace gpushim {
namespace {

// Backslashes are special only before a quote.
std::string in_quotes(std::string_view bytes) {
  std::string text = "\"";
  size_t slashes = 0;
  for (const char letter : bytes) {
    if (letter == '"') text.append(slashes + 1, '\\');
    slashes = letter == '\\' ? slashes + 1 : 0;
    text += letter;
  }
  return text.append(slashes, '\\') + '"';
}

}  // namespace

std::string runtime_word(std::string_view bytes) {
  const bool is_plain = !bytes.empty() && bytes.find_first_of(" \t\n\"") == std::string_view::npos;
  return is_plain ? std::string(bytes) : in_quotes(bytes);
}

std::string cmd_word(std::string_view bytes) {
  constexpr std::string_view kSpecial = "\"%!^&|<>()";
  const std::string text = printable(bytes);
  if (text.find_first_of(kSpecial) == std::string::npos) return runtime_word(text);
  if (text.find_first_of("\"%!") == std::string::npos) return in_quotes(text);
  // Quotes do not hold those, so cmd.exe is kept from seeing any.
  std::string escaped;
  for (const char letter : in_quotes(text)) {
    if (kSpecial.find(letter) != std::string_view::npos) escaped += '^';
    escaped += letter;
  }
  return escaped;
}

}  // namespace gpushim
