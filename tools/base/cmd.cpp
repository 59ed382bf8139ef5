#include "tools/base/cmd.h"

#include <fmt/core.h>

#include <algorithm>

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

std::string_view take_word(std::string_view& text) {
  const std::string_view word = text.substr(0, text.find(' '));
  text.remove_prefix(std::min(word.size() + 1, text.size()));
  return word;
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

std::string cmd_command(std::string_view prefix, const std::vector<std::string>& words) {
  constexpr std::string_view kUnset = "env -u ";
  constexpr std::string_view kNewFolder = "=$(mktemp -d)";
  std::string line;
  if (prefix.starts_with(kUnset)) {
    prefix.remove_prefix(kUnset.size());
    line = fmt::format("set \"{}=\" && ", take_word(prefix));
  } else if (prefix.ends_with(kNewFolder)) {
    line =
        fmt::format(R"(set "{}=%TEMP%\gpushim-%RANDOM%" && )", prefix.substr(0, prefix.find('=')));
    prefix = {};
  }
  while (prefix.find('=') < prefix.find(' '))
    line += fmt::format("set \"{}\" && ", take_word(prefix));
  while (!prefix.empty()) {
    std::string_view word = take_word(prefix);
    if (word.size() > 2 && word.starts_with('\'') && word.ends_with('\'')) {
      word = word.substr(1, word.size() - 2);
    }
    line += cmd_word(word) + ' ';
  }
  for (const std::string& word : words) line += cmd_word(word) + ' ';
  if (words.empty()) return line + "COMMAND";
  line.pop_back();
  return line;
}

}  // namespace gpushim
