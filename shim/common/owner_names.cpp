#include "shim/common/owner_names.h"

#include "shim/format/memory.h"

namespace gpushim::common {
namespace {

struct Product {
  // How a file's name starts, after any "lib"; or between slashes, a folder that it is in.
  const char* mark;
  const char* name;
};

constexpr Product kProducts[] = {
    {"cuda.so", ""},
    {"nvcuda", ""},
    {"cudart", ""},
    {"ffi.", ""},
    {"ffi-", ""},
    {"_ctypes.", "ctypes"},
    {"_cffi_backend.", "cffi"},
    {"torch", format::kPyTorch},
    {"c10", format::kPyTorch},
    {"tensorflow", format::kTensorFlow},
    {"_pywrap_tensorflow", format::kTensorFlow},
    {"xla_", format::kXla},
    {"pjrt_", format::kXla},
    {"jax_common", format::kXla},
    {"nccl", "NCCL"},
    {"nvshmem", "NVSHMEM"},
    {"cudnn", "cuDNN"},
    {"cublas", "cuBLAS"},
    {"cusolver", "cuSOLVER"},
    {"cusparse", "cuSPARSE"},
    {"cufft", "cuFFT"},
    {"curand", "cuRAND"},
    {"nvinfer", "TensorRT"},
    {"onnxruntime", "ONNX Runtime"},
    {"ggml", "ggml"},
    {"rmm", "RMM"},
    {"/cupy_backends/", "CuPy"},
    {"/cuda/bindings/", "cuda-bindings"},
    {"/pycuda/", "PyCUDA"},
};

}  // namespace

std::string_view owner_of_library(std::string_view path) {
  std::string_view file = path;
  file.remove_prefix(path.find_last_of("/\\") + 1);
  std::string_view stem = file;
  if (stem.starts_with("lib")) stem.remove_prefix(3);
  // A program called torch_bench is not PyTorch.
  const bool is_library = file.find('.') != std::string_view::npos && !file.ends_with(".exe");
  if (!is_library) return file;
  for (const Product& product : kProducts) {
    const bool matches = product.mark[0] == '/' ? path.find(product.mark) != std::string_view::npos
                                                : stem.starts_with(product.mark);
    if (matches) return product.name;
  }
  return file;
}

bool is_collective(std::string_view kernel) {
  constexpr size_t kLongestPrefix = 24;
  const std::string_view start(kernel.data(), std::min(kernel.size(), kLongestPrefix));
  return start.find("ncclDevKernel") != start.npos || start.find("ncclKernel") != start.npos;
}

}  // namespace gpushim::common
