// GCC 12.2 reads the std::string in a filesystem::path by the C locale, but writes it back as UTF-8
// (bug 95048), so any path that is not ASCII names another file. Strings become paths unseen all
// over the reader, so the linker sends the library's one conversion here.
#include <algorithm>
#include <locale>

#include "tools/platform/windows/win32.h"

// In place of codecvt<wchar_t, char, mbstate_t>::do_in.
std::codecvt_base::result decode_path(
    const void* facet, std::mbstate_t& state, const char* from, const char* from_end,
    const char*& from_next, wchar_t* to, const wchar_t* to_end,
    wchar_t*& to_next) asm("__wrap__ZNKSt7codecvtIwciE5do_inERiPKcS3_RS3_PwS5_RS5_");

std::codecvt_base::result decode_path(const void* /*facet*/, std::mbstate_t& /*state*/,
                                      const char* from, const char* from_end,
                                      const char*& from_next, wchar_t* to, const wchar_t* to_end,
                                      wchar_t*& to_next) {
  const std::wstring wide = gpushim::os::to_wide({from, from_end});
  const bool fits = std::ssize(wide) <= to_end - to;
  from_next = fits ? from_end : from;
  to_next = fits ? std::ranges::copy(wide, to).out : to;
  return fits ? std::codecvt_base::ok : std::codecvt_base::partial;
}
