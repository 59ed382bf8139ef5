// Code that the driver would not load: whose it is, and which GPUs it is for.
#pragma once

#include "shim/objects/thread.h"

namespace gpushim::probes {

// The arguments of a load. Any may be null.
struct Image {
  const void* bytes = nullptr;
  const char* path = nullptr;
  unsigned option_count = 0;
  const CUjit_option* options = nullptr;
  void* const* values = nullptr;
};

void note_failed_load(const Thread& thread, CUresult code, const Image& image);

// The driver may put off loading a library's code until one of its kernels is wanted.
void remember_image(CUlibrary library, const Image& image);
void forget_image(CUlibrary library);
void note_use(const Thread& thread, CUresult code, CUlibrary library);
void note_use(const Thread& thread, CUresult code, CUkernel kernel);

}  // namespace gpushim::probes
