// Telling the user's own code from the frameworks and libraries under it.
#pragma once

#include <optional>
#include <string>

#include "tools/symbols/stack.h"

namespace gpushim {

// The user's own frames, innermost first: Python's if there are any, or else native ones. If every
// frame is a library's, those stand in, but never the interpreter's or the C library's.
std::vector<Frame> user_frames(const Stack& stack);
std::optional<Frame> user_frame(const Stack& stack);

// From now on, an installed Python package of this name is the user's own code.
void count_as_users(const std::string& package);

// The innermost line of a model that the user's code called, if that is in another package than the
// framework.
std::optional<Frame> model_frame(const Stack& stack);

// The driver, the runtime, cuDNN, cuBLAS and their kind.
bool is_cuda_library(const std::string& path);

// CPython, with its own extension modules.
bool is_interpreter(const Frame& frame);

// The C and C++ standard libraries.
bool is_language_runtime(const std::string& path);

// In place of a line, or a name, that made room for newer work.
inline constexpr const char* kDroppedText = "(dropped from the trace)";

// "model/loss.py:31 in forward", or "libfoo.so+0x1a2b". Paths in `directory` are made relative.
std::string place_text(const Frame& frame, const std::string& directory);

}  // namespace gpushim
