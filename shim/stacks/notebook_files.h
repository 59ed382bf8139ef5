// The cells of a notebook that have been in a stack, and whose text has yet to be recorded. That
// needs the GIL, which is not held when a stack is read.
#pragma once

#include <array>
#include <optional>
#include <string_view>

namespace gpushim::stacks {

// It ends with a zero byte.
using NotebookFile = std::array<char, 192>;

bool is_notebook_file(std::string_view path);
// It ignores any other file.
void add_notebook_file(std::string_view path);
std::optional<NotebookFile> take_notebook_file();

}  // namespace gpushim::stacks
