// No package has fmt built for Windows, so the part that is not in its usual headers is built here.
#define FMT_HEADER_ONLY
#define FMT_API __attribute__((used))
#include <fmt/format.h>
