// Functions of a driver that is newer than every header.
#include <cstdint>

extern "C" {

// It has more integers and doubles than any platform passes in registers, and gives them back.
int cuFutureEcho(double* out, int64_t a, int64_t b, int64_t c, int64_t d, int64_t e, int64_t f,
                 int64_t g, int64_t h, double p, double q, double r, double s, double t, double u,
                 double v, double w, double x) {
  const int64_t integers[] = {a, b, c, d, e, f, g, h};
  const double doubles[] = {p, q, r, s, t, u, v, w, x};
  for (const int64_t each : integers) *out++ = static_cast<double>(each);
  for (const double each : doubles) *out++ = each;
  return 42;
}

int cuFutureCount() { return 7; }
}
