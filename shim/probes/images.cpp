#include "shim/probes/images.h"

#include <cstddef>
#include <cstring>

#include "shim/base/per_process.h"
#include "shim/probes/cache.h"
#include "shim/probes/image_targets.h"

namespace gpushim::probes {
namespace {

using format::ImageRecord;
using trace::Urgency;

GPUSHIM_PER_PROCESS Lock lock;
GPUSHIM_PER_PROCESS HandleTable<const void*> images;
// Nobody waits for it, since its holder walks the loader's list.
GPUSHIM_PER_PROCESS Lock module_lock;

// After any other error the pointer may be to anything.
bool was_read_by_driver(CUresult code) {
  return code == CUDA_ERROR_NO_BINARY_FOR_GPU || code == CUDA_ERROR_INVALID_PTX ||
         code == CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
}

format::Text owner_of(const Image& image) {
  static constinit platform::Module module{};
  if (image.path != nullptr) return trace::text(image.path, Urgency::kError);
  const std::unique_lock guard(module_lock, std::try_to_lock);
  if (!guard || !platform::find_module(image.bytes, module)) return {};
  return trace::text(module.path.data(), Urgency::kError);
}

// The driver replaces the buffer's size with how much of it it has filled.
format::Text jit_log_of(const Image& image) {
  constexpr size_t kLongestLog = 2048;
  if (image.options == nullptr || image.values == nullptr) return {};
  const char* log = nullptr;
  size_t size = 0;
  for (unsigned index = 0; index < image.option_count; ++index) {
    if (image.options[index] == CU_JIT_ERROR_LOG_BUFFER) {
      log = static_cast<const char*>(image.values[index]);
    } else if (image.options[index] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES) {
      size = static_cast<unsigned>(key_of(image.values[index]));
    }
  }
  if (log == nullptr) return {};
  return trace::text({log, strnlen(log, std::min(size, kLongestLog))}, Urgency::kError);
}

}  // namespace

void note_failed_load(const Thread& thread, CUresult code, const Image& image) {
  if (code != CUDA_ERROR_OUT_OF_MEMORY) note_jit_cache();
  if (!was_read_by_driver(code)) return;
  ImageRecord failed{};
  failed.code = code;
  failed.owner = owner_of(image);
  failed.jit_log = jit_log_of(image);
  read_image_targets(image.bytes, failed.targets);
  const format::Id id =
      trace::intern<ImageRecord, offsetof(ImageRecord, thread)>(failed, Urgency::kFatal);
  if (id == 0) return;
  store_relaxed(trace::at<ImageRecord>(id)->thread, thread.id);
  store_release(trace::at<ImageRecord>(id)->time, platform::now());
}

void remember_image(CUlibrary library, const Image& image) {
  const Guard guard(lock);
  images.set(key_of(library), image.bytes);
}

void forget_image(CUlibrary library) {
  const Guard guard(lock);
  images.take(key_of(library));
}

void note_use(const Thread& thread, CUresult code, CUlibrary library) {
  if (!was_read_by_driver(code)) return;
  std::unique_lock guard(lock);
  const void* bytes = images.get(key_of(library));
  guard.unlock();
  // An image that is not part of a loaded file may have been freed since.
  note_failed_load(thread, code, {platform::is_in_a_module(bytes) ? bytes : nullptr});
}

void note_use(const Thread& thread, CUresult code, CUkernel kernel) {
  if (!was_read_by_driver(code)) return;
  CUlibrary library = nullptr;
  GPUSHIM_DRIVER(cuKernelGetLibrary)(&library, kernel);
  note_use(thread, code, library);
}

}  // namespace gpushim::probes
