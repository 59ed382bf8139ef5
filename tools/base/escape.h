// Keeps a trace's bytes from acting on a terminal or a shell.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace gpushim {

std::string replaced(std::string_view text, char letter, std::string_view replacement);

// Valid UTF-8 on one line. Controls, changes of direction and stray bytes become \xNN.
std::string printable(std::string_view bytes);

// One printable word that a shell reads back as these bytes.
std::string shell_word(std::string_view bytes);
std::string shell_command(const std::vector<std::string>& words);

void append_utf8(std::string& text, char32_t code_point);
size_t character_count(std::string_view utf8);
// Ends in "..." if it had more than that many characters.
std::string clipped(std::string_view utf8, size_t characters);

}  // namespace gpushim
