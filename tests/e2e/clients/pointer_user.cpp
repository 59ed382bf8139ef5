// Opens a library that keeps pointers to the driver's functions.
#include <dlfcn.h>

#include <cstdio>

int main(int /*count*/, char** arguments) {
  void* library = dlopen(arguments[1], RTLD_NOW);
  if (library == nullptr) return 1;
  std::printf("devices=%d\n", reinterpret_cast<int (*)()>(dlsym(library, "count_devices"))());
}
