#include "tools/symbols/user_code.h"

#include <fmt/core.h>

#include <algorithm>
#include <initializer_list>
#include <set>

#include "shim/common/cuda_libraries.h"
#include "shim/common/privacy.h"
#include "tools/base/words.h"
#include "tools/symbols/names.h"

namespace gpushim {
namespace {

bool contains_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::any_of(parts.begin(), parts.end(), [&](auto part) { return contains(text, part); });
}

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> starts) {
  return std::any_of(starts.begin(), starts.end(),
                     [&](auto each) { return text.starts_with(each); });
}

bool is_part_of_windows(std::string_view path) {
  return path.size() > 1 && common::begins_in_any_case(path.substr(1), ":/windows/");
}

bool is_installed(std::string_view path) {
  const bool has_drive = path.size() > 1 && path[1] == ':';
  if (is_part_of_windows(path) || (has_drive && contains_any(path, {"/Lib/", "/DLLs/"})))
    return true;
  return contains_any(path, {"site-packages", "dist-packages", "/lib/python3", "/lib64/python3"});
}

// "transformers" for a file of that installed package, or else empty.
std::string_view package_of(std::string_view path) {
  constexpr std::string_view kPackages = "-packages/";
  const size_t at = path.rfind(kPackages);
  if (at == std::string_view::npos) return {};
  path.remove_prefix(at + kPackages.size());
  return path.substr(0, path.find_first_of("/."));
}

std::set<std::string, std::less<>>& users_packages() {
  static std::set<std::string, std::less<>> names;
  return names;
}

bool is_framework(std::string_view package) {
  return starts_with_any(package, {"torch", "jax", "flax", "tensorflow", "keras", "triton", "numpy",
                                   "cuda", "cupy", "tinygrad"}) &&
         !starts_with_any(package, {"torchvision", "torchaudio", "torchtitan", "torchtune"});
}

bool is_own_python(const Frame& frame) {
  if (users_packages().contains(package_of(frame.file))) return true;
  const bool is_generated = frame.file.starts_with('<') &&
                            !starts_with_any(frame.file, {"<string>", "<stdin>", "<ipython"});
  return !frame.file.empty() && !is_generated && !is_installed(frame.file) &&
         !contains_any(frame.file, {"/torchinductor_", "/__autograph_generated_file"});
}

bool is_own_native(const Frame& frame) {
  // nvcc puts a stub and the runtime's inline functions between a launch and the driver.
  const bool is_runtime = starts_with_any(
      short_function_name(frame.function),
      {"cudaLaunch", "cudaMem", "cudaMalloc", "cudaFree", "cudaStream", "cudaEvent", "cudaDevice",
       "cudaGraph", "cudart::", "libcudart_", "__cuda", "__device_stub", "__wrapper__device_stub"});
  return !frame.module.empty() && !is_runtime && !is_cuda_library(frame.module) &&
         !is_installed(frame.module) &&
         !starts_with_any(frame.module, {"/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/"}) &&
         !starts_with_any(frame.file, {"/usr/include/", "/usr/local/cuda"});
}

std::vector<Frame> matching(const std::vector<Frame>& frames, bool (*test)(const Frame&)) {
  std::vector<Frame> found;
  std::copy_if(frames.begin(), frames.end(), std::back_inserter(found), test);
  return found;
}

// The frames that pass the first of these tests that any does.
std::vector<Frame> best(const std::vector<Frame>& frames,
                        std::initializer_list<bool (*)(const Frame&)> tests) {
  for (const auto test : tests) {
    if (std::vector<Frame> found = matching(frames, test); !found.empty()) return found;
  }
  return {};
}

// "<string>" is the user's only as the program of `python -c`, and multiprocessing starts a worker
// with that too. Elsewhere it is what a framework has generated.
std::vector<Frame> without_bootstrap(std::vector<Frame> frames) {
  const bool is_inline_program =
      !frames.empty() && frames.back().file == "<string>" &&
      (frames.size() == 1 || !contains(frames.end()[-2].file, "/multiprocessing/"));
  const auto is_generated = [&](const Frame& frame) {
    return frame.file == "<string>" && (!is_inline_program || frame.function == "launcher");
  };
  if (!std::ranges::all_of(frames, is_generated)) std::erase_if(frames, is_generated);
  return frames;
}

// A console script, or `python -m`, does nothing but start an installed program.
std::vector<Frame> own_python(const std::vector<Frame>& frames) {
  std::vector<Frame> own = matching(frames, is_own_python);
  const bool is_only_script = own.size() == 1 && own[0].function == "<module>" &&
                              !own[0].file.ends_with(".py") &&
                              contains_any(own[0].file, {"/bin/", "/Scripts/"});
  if (!own.empty() && !is_only_script) return own;
  const auto first = std::find_if(frames.rbegin(), frames.rend(), [](const Frame& frame) {
    const std::string_view package = package_of(frame.file);
    return !package.empty() &&
           !starts_with_any(package, {"click", "typer", "fire", "hydra", "absl"});
  });
  const bool was_started =
      is_only_script || (!frames.empty() && frames.back().function == "_run_module_as_main");
  if (!was_started || first == frames.rend()) return own;
  own = frames;
  std::erase_if(
      own, [&](const Frame& frame) { return package_of(frame.file) != package_of(first->file); });
  return own;
}

// nvcc launches through a stub, called by a function that has the kernel's own name and line.
std::vector<Frame> without_launch_stubs(std::vector<Frame> frames) {
  const auto stub = std::find_if(frames.rbegin(), frames.rend(), [](const Frame& frame) {
    return contains(frame.function, "__device_stub_");
  });
  if (stub == frames.rend()) return frames;
  auto launch = stub.base();
  // Unless a tail call has left no frame of that function.
  if (launch != frames.end() && launch + 1 != frames.end()) {
    const std::string name = short_function_name(launch->function);
    const std::string_view own_name = std::string_view(name).substr(name.rfind(':') + 1);
    if (!own_name.empty() && contains(stub->function, own_name)) ++launch;
  }
  frames.erase(frames.begin(), launch);
  return frames;
}

std::string_view short_path(std::string_view path, const std::string& directory) {
  constexpr std::string_view kPackages = "-packages/";
  if (const size_t at = path.rfind(kPackages); at != std::string_view::npos) {
    return path.substr(at + kPackages.size());
  }
  const bool is_inside = !directory.empty() && path.starts_with(directory + '/');
  return is_inside ? path.substr(directory.size() + 1) : path;
}

}  // namespace

bool is_cuda_library(const std::string& path) {
  return common::library_family(path) != nullptr ||
         starts_with_any(base_name(path), {"libnvidia-", "nvcuda"});
}

bool is_language_runtime(const std::string& path) {
  const auto is_named = [&](std::string_view start) {
    return common::begins_in_any_case(base_name(path), start);
  };
  return std::ranges::any_of(
      std::array{"libc.", "libc-", "ld-linux", "libpthread", "libstdc++", "libgcc_s", "ntdll.dll",
                 "kernel32.dll", "kernelbase.dll", "ucrtbase.dll", "msvcrt.dll", "vcruntime"},
      is_named);
}

bool is_interpreter(const Frame& frame) {
  // As in python3.13t, libpython3.12.so.1.0 and pythonw.exe, but not python_ops.so.
  std::string_view file = base_name(frame.module);
  if (file.starts_with("lib")) file.remove_prefix(3);
  return file == "python" ||
         starts_with_any(file, {"python3", "python.", "pythonw.", "_ctypes.", "ffi.", "ffi-"}) ||
         contains(frame.module, "/lib-dynload/") ||
         starts_with_any(frame.function, {"_PyEval_", "PyEval_"});
}

std::vector<Frame> user_frames(const Stack& stack) {
  if (stack.helpers != 0) {
    std::vector<Frame> all = user_frames(stack.with_helpers());
    all.erase(all.begin(), all.begin() + std::min<ptrdiff_t>(stack.helpers, std::ssize(all)));
    return all;
  }
  const std::vector<Frame> frames = without_bootstrap(stack.python_frames());
  std::vector<Frame> python = own_python(frames);
  if (python.empty())
    python = matching(frames, [](const Frame& frame) { return !frame.file.empty(); });
  if (!python.empty() || stack.is_dropped) return python;
  std::vector<Frame> native = without_launch_stubs(stack.native_frames());
  std::erase_if(native, [](const Frame& frame) {
    return is_interpreter(frame) || is_language_runtime(frame.module);
  });
  return best(native, {[](const Frame& frame) { return frame.line != 0 && is_own_native(frame); },
                       is_own_native, [](const Frame& frame) { return frame.offset != 0; }});
}

std::optional<Frame> user_frame(const Stack& stack) {
  std::vector<Frame> frames = user_frames(stack);
  return frames.empty() ? std::nullopt : std::optional(std::move(frames[0]));
}

void count_as_users(const std::string& package) {
  std::string name = package;
  std::erase(name, ' ');
  // As pip names it, and not as Python does.
  std::ranges::replace(name, '-', '_');
  if (!name.empty()) users_packages().insert(name);
}

std::optional<Frame> model_frame(const Stack& stack) {
  const std::optional<Frame> own = user_frame(stack);
  std::optional<Frame> found;
  for (const Frame& frame : stack.python_inferred ? std::vector<Frame>{} : stack.python_frames()) {
    if (own && frame.file == own->file && frame.line == own->line) break;
    const std::string_view package = package_of(frame.file);
    if (package.empty() || is_framework(package)) continue;
    // A library's helpers, such as its activations, serve all its models.
    if (contains(frame.file.substr(frame.file.rfind(package)), "/model")) return frame;
    if (!found && (frame.function == "forward" || frame.function == "__call__")) found = frame;
  }
  return found;
}

std::string place_text(const Frame& frame, const std::string& directory) {
  std::string place(short_path(frame.file, directory));
  if (!place.empty()) {
    if (frame.line != 0) place += fmt::format(":{}", frame.line);
  } else if (frame.offset != 0) {
    place = fmt::format("{}{}{:#x}", base_name(frame.module), frame.module.empty() ? "" : "+",
                        frame.offset);
  } else {
    return "(outer frames not recorded)";
  }
  if (frame.function.empty()) return place;
  return place + " in " +
         (frame.module.empty() ? frame.function : short_function_name(frame.function));
}

}  // namespace gpushim
