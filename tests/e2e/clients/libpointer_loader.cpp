// Keeps the driver's functions in global variables of the same names, as some loaders do.
#include <dlfcn.h>

extern "C" {

int (*cuInit)(unsigned) = nullptr;
int (*cuDeviceGetCount)(int*) = nullptr;
extern void* const kTable[];
void* const kTable[] = {static_cast<void*>(&cuDeviceGetCount)};

[[gnu::constructor]] static void load_driver() {
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  if (cuInit == nullptr) cuInit = reinterpret_cast<int (*)(unsigned)>(dlsym(driver, "cuInit"));
  *static_cast<void**>(kTable[0]) = dlsym(driver, "cuDeviceGetCount");
}

int count_devices() {
  int count = 0;
  return cuInit(0) == 0 && cuDeviceGetCount(&count) == 0 ? count : -1;
}
}
