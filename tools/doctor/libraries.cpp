// NVIDIA's libraries, against each other, the driver and the GPUs.
#include <fmt/core.h>

#include <algorithm>

#include "tools/base/escape.h"
#include "tools/base/words.h"
#include "tools/doctor/checkup.h"
#include "tools/doctor/installed.h"
#include "tools/platform/probe.h"

namespace gpushim::doctor {
namespace {

std::optional<Python> choose_python(const std::string& given, const Checkup& checkup) {
  if (!given.empty()) {
    try {
      return ask_python(given, checkup.deadline);
    } catch (const std::runtime_error& error) {
      throw std::runtime_error(fmt::format("cannot use --python {}: {}", given, error.what()));
    }
  }
  for (const char* name : {"python", "python3"}) {
    try {
      return ask_python(name, checkup.deadline);
    } catch (const std::runtime_error&) {
      // Programs in other languages need none.
    }
  }
  return std::nullopt;
}

std::string version_text(const Copy& copy) {
  return copy.versions.empty() ? copy.major : joined(copy.versions, " and ");
}

std::string_view product_name(const Copy& copy) {
  const std::string_view product = copy.family->product;
  return product.substr(product.starts_with("the ") ? 4 : 0);
}

std::string name_of(const Copy& copy) {
  return fmt::format("{} {} in {}", product_name(copy), version_text(copy), copy.folder);
}

bool is_same_library(const Copy& a, const Copy& b) { return a.family->stem == b.family->stem; }

// A wheel's version has a fourth number that the file's name lacks.
bool differ_in_version(const Copy& a, const Copy& b) {
  return a.versions.size() == 1 && b.versions.size() == 1 &&
         !may_be_same_release(a.versions[0], b.versions[0]);
}

class LibraryCheck {
 public:
  LibraryCheck(Checkup& checkup, const Python* python)
      : checkup_(checkup), python_(python), copies_(find_copies(python)) {}

  void run() {
    Section section{"Library", {}};
    for (const Copy& copy : copies_) {
      const bool is_spare = has_better(copy);
      const char* note = copy.origin == Origin::kLibraryPath ? os::library_path_variable().name
                         : copy.origin == Origin::kSystem    ? "system"
                                                             : "Python";
      section.rows.push_back({{std::string(product_name(copy))},
                              {version_text(copy)},
                              {note, Style::kFaint},
                              {short_folder(copy)}});
      check_rivals(copy);
      if (is_spare) continue;
      check_parts(copy);
      check_driver_is_new_enough(copy);
      check_gpus(copy);
    }
    if (copies_.empty()) section.rows.push_back({{"No CUDA libraries were found"}});
    checkup_.sections.push_back(section);
  }

 private:
  // A Python that has its own copy was built for that one, and need not fit any other.
  bool has_better(const Copy& copy) const {
    return copy.origin != Origin::kPython &&
           std::any_of(copies_.begin(), copies_.end(), [&](const Copy& other) {
             return is_same_library(copy, other) && other.origin != copy.origin &&
                    other.origin != Origin::kSystem;
           });
  }

  static std::string short_folder(const Copy& copy) {
    const size_t start = copy.folder.find("-packages/");
    const bool is_in_wheel = !copy.wheels.empty() && start != std::string::npos;
    return is_in_wheel ? "..." + copy.folder.substr(copy.folder.find('/', start)) : copy.folder;
  }

  void check_rivals(const Copy& copy) {
    if (copy.origin != Origin::kLibraryPath) return;
    for (const Copy& own : copies_) {
      if (own.origin != Origin::kPython || !is_same_library(copy, own) || own.major != copy.major ||
          !differ_in_version(copy, own)) {
        continue;
      }
      checkup_.complain(
          Cause::kLibraryMixed,
          fmt::format("{} may be loaded instead of, or mixed with, this Python environment's {}.",
                      name_of(copy), version_text(own)),
          {fmt::format("Remove {} from {}.", copy.folder, os::library_path_variable().name)});
    }
  }

  void check_parts(const Copy& copy) {
    for (const std::string& link : copy.broken_links) {
      checkup_.complain(Cause::kLibraryMissing, link + " is a broken symlink.",
                        {fmt::format("Reinstall {}.", copy.family->product)});
    }
    if (copy.wheels.size() > 1) {
      checkup_.complain(
          Cause::kLibraryMixed,
          fmt::format("The wheels {} have overwritten each other's files in {}.",
                      joined(copy.wheels, " and "), copy.folder),
          {"Uninstall both, and then install the one that your framework asks for:",
           shell_word(python_->executable) + " -m pip uninstall " + shell_command(copy.wheels)});
    } else if (copy.versions.size() > 1) {
      checkup_.complain(Cause::kLibraryMixed,
                        fmt::format("The files of {} in {} are of different versions: {}.",
                                    copy.family->product, copy.folder, version_text(copy)),
                        {"Remove them all, and install one version."});
    }
  }

  void check_driver_is_new_enough(const Copy& copy) {
    const std::optional<Version> runtime = parse_version(version_text(copy));
    if (copy.family->stem != "cudart" || !runtime || !checkup_.driver_cuda ||
        runtime_starts_on(*runtime, *checkup_.driver_cuda)) {
      return;
    }
    const std::optional<uint32_t> branch = oldest_driver_branch_for(*runtime);
    checkup_.complain(
        Cause::kDriverTooOld,
        fmt::format("{} needs a newer driver. This one supports CUDA up to {}.", name_of(copy),
                    checkup_.driver_cuda->text()),
        {fmt::format("Install {}, or packages built for CUDA {}.",
                     branch ? fmt::format("driver {} or newer", *branch) : "a newer driver",
                     checkup_.driver_cuda->major)});
  }

  void check_gpus(const Copy& copy) {
    const bool is_runtime = copy.family->stem == "cudart";
    const std::optional<Version> version =
        copy.versions.size() == 1 ? parse_version(copy.versions[0]) : std::nullopt;
    if (!version || (!is_runtime && copy.family->stem != "cudnn")) return;
    for (const Version capability : checkup_.capabilities) {
      const Architecture* gpu = find_architecture(capability);
      if (gpu == nullptr) continue;
      const std::string gpus =
          fmt::format("{} GPUs (compute capability {})", gpu->name, capability.text());
      const std::optional<Version> first =
          is_runtime ? gpu->first_compatible_cuda : gpu->first_cudnn;
      if (first && *version < *first) {
        return checkup_.complain(Cause::kLibraryTooOld,
                                 fmt::format("{} is too old for {}.", name_of(copy), gpus),
                                 {fmt::format("Install packages built for {} {} or newer.",
                                              is_runtime ? "CUDA" : "cuDNN", first->text())});
      }
      if (is_runtime && gpu->dropped_by_cuda && *version >= *gpu->dropped_by_cuda) {
        return checkup_.complain(
            Cause::kNoKernelImage, fmt::format("{} no longer supports {}.", name_of(copy), gpus),
            {fmt::format("Install packages built for CUDA {}.", gpu->dropped_by_cuda->major - 1)});
      }
    }
  }

  Checkup& checkup_;
  const Python* python_;
  std::vector<Copy> copies_;
};

}  // namespace

void check_libraries(Checkup& checkup, const std::string& python) {
  const std::optional<Python> found = choose_python(python, checkup);
  if (found) checkup.say("Python", fmt::format("{} ({})", found->executable, found->version));
  if (found) checkup.module_path = found->module_path;
  LibraryCheck(checkup, found ? &*found : nullptr).run();
}

}  // namespace gpushim::doctor
