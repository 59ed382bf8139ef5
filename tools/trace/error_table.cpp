#include "tools/trace/error_table.h"

#include <algorithm>

#include "tools/base/words.h"
#include "tools/trace/xids.h"

namespace gpushim {

const std::vector<KnownError>& known_errors() {
  static const std::vector<KnownError> kAll = [] {
    std::vector<KnownError> all = cuda_error_rows();
    std::ranges::move(library_status_rows(), std::back_inserter(all));
    std::ranges::move(xid_rows(), std::back_inserter(all));
    return all;
  }();
  return kAll;
}

const KnownError* known_cuda_error(int32_t code) { return known_library_status("cuda", code); }

const KnownError* known_library_status(std::string_view call, int32_t status) {
  for (const KnownError& each : known_errors()) {
    if (std::ranges::count(each.numbers, status) != 0 &&
        call.starts_with(in_lower_case(each.library)))
      return &each;
  }
  return nullptr;
}

}  // namespace gpushim
