// Which names, of flags, variables and members, say that their value is a secret.
#pragma once

#include <cstdint>
#include <string_view>

namespace gpushim::common {

enum class Secrecy : uint8_t {
  kNone,
  // `key` or `keys` alone, which is too common a word to count unless a value is plainly given it.
  kIfAssigned,
  // `tokens` and `keys` are as often counted as listed.
  kUnlessNumber,
  kSecret,
};

// The name may have a flag's dashes, dots, any case and a number, as in `--Wandb.apiKeys-2`.
Secrecy secrecy_of(std::string_view name);

}  // namespace gpushim::common
