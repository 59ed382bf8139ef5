// Is linked to a library's pointer to a function of the driver, and so has its own copy of it.
#include <cstdio>

extern "C" int (*cuInit)(unsigned);
extern "C" int count_devices();

int main() { std::printf("init=%d\ndevices=%d\n", cuInit(0), count_devices()); }
