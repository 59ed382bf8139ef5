#pragma once

#include <cstdio>
#include <functional>
#include <ostream>
#include <string>
#include <string_view>
#include <vector>

namespace gpushim::cli {

// One line on standard error, after "gpushim: ".
void complain(std::string_view message);

// Paths as the operands of a command that the user will paste: a run in the folder where traces go
// is given by its name.
std::string operands_text(const std::vector<std::string>& paths);

// It is a terminal that moves its cursor when asked.
bool can_draw(std::FILE* stream);
bool wants_colour(std::FILE* stream);

// The format that a file's extension names, in any case, or else `otherwise`.
std::string format_of_file(const std::string& path, const std::vector<std::string>& formats,
                           const std::string& otherwise);

// To the file, or to standard output if the path is empty or "-". `write` is told whether to use
// colour. Throws std::runtime_error if the output was not all written.
void write_output(const std::string& path, const std::function<void(std::ostream&, bool)>& write);

}  // namespace gpushim::cli
