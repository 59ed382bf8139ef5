// One file with a run's traces and all else that its report takes from the machine: see lookups.h.
// The layout is in the manual's page on the trace format.
#pragma once

#include <string>
#include <string_view>

#include "tools/base/lookups.h"

namespace gpushim {

// Once it is unzipped.
inline constexpr size_t kLargestBundle = size_t{1} << 30;

// By its first bytes, whether or not something on its way has unzipped it.
bool is_bundle(const std::string& path);
// These throw std::runtime_error with the reason.
Answers read_bundle(const std::string& path);
std::string bundle_bytes(const Answers& answers);

// Each trace is compressed by itself, so that only one need be in memory whole.
std::string gzipped(std::string_view bytes);
std::string gunzipped(std::string_view packed, size_t most);

}  // namespace gpushim
