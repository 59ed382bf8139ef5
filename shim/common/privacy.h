// What may reach a trace. People post traces in public.
#pragma once

#include <span>
#include <string_view>

namespace gpushim::common {

bool is_recorded_variable(std::string_view name);

// Overwrites what looks like a secret with asterisks. The text is one or more arguments, each ended
// by a zero byte, or any other text.
void mask_secrets(std::span<char> text);

// The same for a line of a program, where `key=value` is code and only a literal can be a secret.
void mask_secrets_in_source(std::span<char> text);

}  // namespace gpushim::common
