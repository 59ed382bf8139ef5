// Arrays. The driver does not tell their padding, so each counts as the bytes of its elements.
#include <algorithm>

#include "shim/hooks.h"
#include "shim/hooks/allocation.h"
#include "shim/memory/budget.h"

namespace gpushim {
namespace {

using memory::saturating_mul;

struct Formats {
  CUarray_format first;
  CUarray_format last;
  unsigned bits_per_element;
};

// The formats that fix their own number of channels.
constexpr Formats kPackedFormats[] = {
    {CU_AD_FORMAT_UNORM_INT_101010_2, CU_AD_FORMAT_UNORM_INT_101010_2, 32},
    {CU_AD_FORMAT_BC1_UNORM, CU_AD_FORMAT_BC1_UNORM_SRGB, 4},
    {CU_AD_FORMAT_BC2_UNORM, CU_AD_FORMAT_BC3_UNORM_SRGB, 8},
    {CU_AD_FORMAT_BC4_UNORM, CU_AD_FORMAT_BC4_SNORM, 4},
    {CU_AD_FORMAT_BC5_UNORM, CU_AD_FORMAT_BC7_UNORM_SRGB, 8},
    {CU_AD_FORMAT_P010, CU_AD_FORMAT_P016, 24},
    {CU_AD_FORMAT_NV16, CU_AD_FORMAT_NV16, 16},
    {CU_AD_FORMAT_P210, CU_AD_FORMAT_P216, 32},
    {CU_AD_FORMAT_YUY2, CU_AD_FORMAT_YUY2, 16},
    {CU_AD_FORMAT_Y210, CU_AD_FORMAT_Y410, 32},
    {CU_AD_FORMAT_NV12, CU_AD_FORMAT_NV12, 12},
    {CU_AD_FORMAT_Y416, CU_AD_FORMAT_Y416, 64},
    {CU_AD_FORMAT_Y444_PLANAR8, CU_AD_FORMAT_Y444_PLANAR8, 24},
    {CU_AD_FORMAT_Y444_PLANAR10, CU_AD_FORMAT_Y444_PLANAR10, 48},
    {CU_AD_FORMAT_YUV444_8bit_SemiPlanar, CU_AD_FORMAT_YUV444_8bit_SemiPlanar, 24},
    {CU_AD_FORMAT_YUV444_16bit_SemiPlanar, CU_AD_FORMAT_YUV444_16bit_SemiPlanar, 48},
};

unsigned bits_per_channel(CUarray_format format) {
  switch (format) {
    case CU_AD_FORMAT_UNSIGNED_INT32:
    case CU_AD_FORMAT_SIGNED_INT32:
    case CU_AD_FORMAT_FLOAT:
      return 32;
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF:
    case CU_AD_FORMAT_UNORM_INT16X1:
    case CU_AD_FORMAT_UNORM_INT16X2:
    case CU_AD_FORMAT_UNORM_INT16X4:
    case CU_AD_FORMAT_SNORM_INT16X1:
    case CU_AD_FORMAT_SNORM_INT16X2:
    case CU_AD_FORMAT_SNORM_INT16X4:
      return 16;
    default:
      return 8;
  }
}

uint64_t bits_per_element(CUarray_format format, unsigned channels) {
  for (const Formats& row : kPackedFormats) {
    if (format >= row.first && format <= row.last) return row.bits_per_element;
  }
  return uint64_t{bits_per_channel(format)} * channels;
}

template <typename Shape>
uint64_t array_bytes(const Shape* shape, unsigned levels = 1) {
  if (shape == nullptr) return 0;
  uint64_t width = shape->Width;
  uint64_t height = std::max<uint64_t>(shape->Height, 1);
  uint64_t depth = 1;
  uint64_t layers = 1;
  if constexpr (requires { shape->Depth; }) {
    // These get their memory later, from cuMemCreate.
    if ((shape->Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING)) != 0) return 0;
    const bool is_layered = (shape->Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP)) != 0;
    (is_layered ? layers : depth) = std::max<uint64_t>(shape->Depth, 1);
  }
  uint64_t elements = 0;
  for (unsigned level = 1;; ++level) {
    elements =
        memory::saturating_add(elements, saturating_mul(saturating_mul(width, height), depth));
    if (level >= levels || std::max({width, height, depth}) <= 1) break;
    for (uint64_t* extent : {&width, &height, &depth}) *extent = std::max<uint64_t>(*extent / 2, 1);
  }
  return saturating_mul(saturating_mul(elements, layers),
                        bits_per_element(shape->Format, shape->NumChannels)) /
         8;
}

template <typename Shape>
CUresult create_array(const Call& call, CUarray* array, const Shape* shape) {
  return allocate(call, format::MemoryKind::kArray, current_gpu(call), array_bytes(shape), array,
                  shape);
}

}  // namespace

CUresult hook::cuArrayCreate(const Call& call, CUarray* array,
                             const CUDA_ARRAY_DESCRIPTOR_v1* shape) {
  return create_array(call, array, shape);
}

CUresult hook::cuArrayCreate_v2(const Call& call, CUarray* array,
                                const CUDA_ARRAY_DESCRIPTOR* shape) {
  return create_array(call, array, shape);
}

CUresult hook::cuArray3DCreate(const Call& call, CUarray* array,
                               const CUDA_ARRAY3D_DESCRIPTOR_v1* shape) {
  return create_array(call, array, shape);
}

CUresult hook::cuArray3DCreate_v2(const Call& call, CUarray* array,
                                  const CUDA_ARRAY3D_DESCRIPTOR* shape) {
  return create_array(call, array, shape);
}

CUresult hook::cuArrayDestroy(const Call& call, CUarray array) {
  return free_block(call, memory::Space::kArrays, nullptr, array);
}

CUresult hook::cuMipmappedArrayCreate(const Call& call, CUmipmappedArray* array,
                                      const CUDA_ARRAY3D_DESCRIPTOR* shape, unsigned levels) {
  return allocate(call, format::MemoryKind::kArray, current_gpu(call), array_bytes(shape, levels),
                  array, shape, levels);
}

CUresult hook::cuMipmappedArrayDestroy(const Call& call, CUmipmappedArray array) {
  return free_block(call, memory::Space::kArrays, nullptr, array);
}

}  // namespace gpushim
