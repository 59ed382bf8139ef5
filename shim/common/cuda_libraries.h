// NVIDIA's libraries, by the names of their files on any system.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace gpushim::common {

struct LibraryFamily {
  // How the name of each of its files begins, after any "lib".
  std::string_view stem;
  std::string_view product;
  // Its wheel, as the wheel's dist-info folder spells it, before any _cu12.
  std::string_view wheel;
};

// The first that fits counts. NVML is left out: a monitor that loads it is no CUDA program.
inline constexpr std::array<LibraryFamily, 15> kLibraryFamilies = {{
    {"cuda.", "the driver", ""},
    {"nvcuda.", "the driver", ""},
    {"nvidia-ptxjitcompiler", "the driver's PTX compiler", ""},
    {"nvidia-nvvm", "the driver's NVVM compiler", ""},
    {"cudart", "the CUDA runtime", "nvidia_cuda_runtime"},
    {"cudnn", "cuDNN", "nvidia_cudnn"},
    {"cublas", "cuBLAS", "nvidia_cublas"},
    {"cusolver", "cuSOLVER", "nvidia_cusolver"},
    {"cusparselt", "cuSPARSELt", "nvidia_cusparselt"},
    {"cusparse", "cuSPARSE", "nvidia_cusparse"},
    {"cufft", "cuFFT", "nvidia_cufft"},
    {"curand", "cuRAND", "nvidia_curand"},
    {"nccl", "NCCL", "nvidia_nccl"},
    {"nvrtc", "NVRTC", "nvidia_cuda_nvrtc"},
    {"nvjitlink", "nvJitLink", "nvidia_nvjitlink"},
}};

constexpr char lower_case(char letter) {
  return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
}

constexpr bool begins_in_any_case(std::string_view text, std::string_view lower_start) {
  return text.size() >= lower_start.size() &&
         std::equal(lower_start.begin(), lower_start.end(), text.begin(),
                    [](char wanted, char found) { return wanted == lower_case(found); });
}

constexpr std::string_view file_name_of(std::string_view path) {
  path.remove_prefix(path.find_last_of("/\\") + 1);
  return path;
}

// Null unless the path names one of NVIDIA's libraries. Python has extensions with names such as
// cublas.cpython-312-x86_64-linux-gnu.so, which are not.
constexpr const LibraryFamily* library_family(std::string_view path) {
  std::string_view name = file_name_of(path);
  if (name.starts_with("lib") && name.find(".so") != std::string_view::npos) {
    name.remove_prefix(3);
  } else if (name.size() < 4 || !begins_in_any_case({name.end() - 4, name.end()}, ".dll")) {
    return nullptr;
  }
  for (const LibraryFamily& family : kLibraryFamilies) {
    if (begins_in_any_case(name, family.stem)) return &family;
  }
  return nullptr;
}

constexpr bool is_driver(const LibraryFamily* family) {
  return family != nullptr && family->stem.ends_with("cuda.");
}

// The first word of a message that names one of NVIDIA's libraries. Empty if none does.
constexpr std::string_view library_named_in(std::string_view text) {
  constexpr std::string_view kSeparators = " \t\r\n:,'\"`(){}[]";
  while (!text.empty()) {
    const std::string_view word(text.data(),
                                std::min(text.find_first_of(kSeparators), text.size()));
    if (library_family(word) != nullptr) return word;
    text.remove_prefix(std::min(word.size() + 1, text.size()));
  }
  return {};
}

// The name in the loader's "undefined symbol: NAME". Empty if the text has none.
constexpr std::string_view undefined_symbol_in(std::string_view text) {
  constexpr std::string_view kLabel = "undefined symbol: ";
  const size_t at = text.find(kLabel);
  if (at == std::string_view::npos) return {};
  text.remove_prefix(at + kLabel.size());
  return {text.data(), std::min(text.find_first_of(", \n"), text.size())};
}

// The library that defines a function such as cudnnCreate or __nvJitLinkAddData_12_1, or null.
constexpr const LibraryFamily* family_of_symbol(std::string_view symbol) {
  while (symbol.starts_with('_')) symbol.remove_prefix(1);
  for (const LibraryFamily& family : kLibraryFamilies) {
    // The runtime's functions begin with "cuda".
    const std::string_view start = family.stem == "cudart" ? "cuda" : family.stem;
    if (begins_in_any_case(symbol, start) && symbol.size() > start.size() &&
        lower_case(symbol[start.size()]) != symbol[start.size()]) {
      return &family;
    }
  }
  return nullptr;
}

}  // namespace gpushim::common
