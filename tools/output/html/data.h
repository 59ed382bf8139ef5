// The data that the page's scripts draw.
#pragma once

#include <optional>
#include <string>

#include "tools/output/html/html.h"

namespace gpushim::html {

inline constexpr size_t kFullRoom = 256;

// Lines of JSON, of which the last is the report. {"$": n} stands for the value on line n, which is
// how a long text, a frame or a stack is written only once. Texts and lists are cut to a multiple
// of `room`. Without the subject's trace there are no lanes.
std::string page_data(const Report& report, const std::optional<Trace>& trace, size_t room,
                      PageDetail detail);

}  // namespace gpushim::html
