#include "tools/doctor/installed.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>
#include <set>

#include "tools/base/words.h"
#include "tools/facts/versions.h"
#include "tools/platform/probe.h"

namespace gpushim::doctor {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kDigits = "0123456789";

std::vector<fs::path> entries(const fs::path& folder) {
  std::error_code error;
  std::vector<fs::path> paths(fs::directory_iterator(folder, error), {});
  std::sort(paths.begin(), paths.end());
  return paths;
}

void add_once(std::vector<std::string>& list, const std::string& item) {
  if (std::find(list.begin(), list.end(), item) == list.end()) list.push_back(item);
}

struct Wheel {
  std::string name;
  std::string version;
};

class Finder {
 public:
  // Programs ask for a library by its major version, so only such names count.
  void add_file(const fs::path& path, Origin origin) {
    const std::string name = path.filename().string();
    const common::LibraryFamily* family = common::library_family(name);
    const std::string major(version_in_name(name));
    if (family == nullptr || family->wheel.empty() || major.empty() ||
        major.find_first_not_of(kDigits) != std::string::npos) {
      return;
    }
    std::error_code error;
    const fs::path real = fs::canonical(path, error);
    if (!seen_.insert(error ? path : real).second) return;
    Copy& copy = copy_for({family, major, origin, (error ? path : real).parent_path().string()});
    if (error) return copy.broken_links.push_back(path.string());

    const std::vector<Wheel>& wheels = owners_[real];
    for (const Wheel& wheel : wheels) add_once(copy.wheels, wheel.name);
    const std::string version =
        wheels.size() == 1 ? wheels[0].version : std::string(version_in_name(real.string()));
    // A framework's own wheel has the framework's version.
    if (version.starts_with(major + '.')) add_once(copy.versions, version);
  }

  void add_folder(const fs::path& folder, Origin origin) {
    for (const fs::path& path : entries(folder)) add_file(path, origin);
  }

  // Each line of a wheel's RECORD begins with the path of a file that it installed.
  void read_wheels(const fs::path& packages) {
    for (const fs::path& folder : entries(packages)) {
      const std::vector<std::string> parts = split(folder.stem().string(), '-');
      if (folder.extension() != ".dist-info" || parts.size() != 2) continue;
      Wheel wheel = {parts[0], parts[1]};
      std::replace(wheel.name.begin(), wheel.name.end(), '_', '-');
      std::ifstream record(folder / "RECORD");
      for (std::string line; std::getline(record, line);) {
        line.resize(std::min(line.find(','), line.size()));
        if (common::library_family(line) == nullptr) continue;
        std::error_code error;
        const fs::path real = fs::canonical(packages / line, error);
        if (!error) owners_[real].push_back(wheel);
      }
    }
  }

  void add_wheels() {
    for (const auto& [path, wheels] : owners_) {
      if (!wheels.empty()) add_file(path, Origin::kPython);
    }
  }

  std::vector<Copy> copies() && {
    std::stable_sort(copies_.begin(), copies_.end(),
                     [](const Copy& a, const Copy& b) { return a.origin < b.origin; });
    return std::move(copies_);
  }

 private:
  Copy& copy_for(const Copy& wanted) {
    const auto known = std::find_if(copies_.begin(), copies_.end(), [&](const Copy& each) {
      return each.family->stem == wanted.family->stem && each.major == wanted.major &&
             each.folder == wanted.folder;
    });
    return known != copies_.end() ? *known : copies_.emplace_back(wanted);
  }

  std::map<fs::path, std::vector<Wheel>> owners_;
  std::set<fs::path> seen_;
  std::vector<Copy> copies_;
};

}  // namespace

Python ask_python(const std::string& command, std::chrono::seconds deadline) {
  // Whatever a sitecustomize prints comes before the first zero byte.
  constexpr const char* kScript =
      "import os, sys; sys.stdout.buffer.write(b''.join(b'\\0' + os.fsencode(each) for each in "
      "[sys.executable, sys.version.split()[0], sys.prefix] + sys.path))";
  const os::Probed probed = os::run_probe({{command, "-B", "-c", kScript}, deadline});
  if (!probed.ending) throw std::runtime_error("it did not answer in time");
  const std::vector<std::string> words = split("\n" + probed.output, '\0');
  if (words.size() < 4) throw std::runtime_error("it is not a working Python 3");
  return {words[1], words[2], words[3], {words.begin() + 4, words.end()}};
}

std::vector<Copy> find_copies(const Python* python) {
  Finder finder;
  if (python != nullptr) {
    const std::set<std::string> folders(python->module_path.begin(), python->module_path.end());
    for (const std::string& folder : folders) finder.read_wheels(folder);
    finder.add_wheels();
    // Where conda puts them.
    for (const char* folder : {"lib", "Library/bin"}) {
      const bool is_conda = !entries(fs::path(python->prefix) / "conda-meta").empty();
      if (is_conda) finder.add_folder(fs::path(python->prefix) / folder, Origin::kPython);
    }
  }
  // After Python's own, whose folders may be on this path too.
  const auto [variable, separator] = os::library_path_variable();
  const char* folders = std::getenv(variable);
  for (const std::string& folder : split(folders != nullptr ? folders : "", separator)) {
    finder.add_folder(folder, Origin::kLibraryPath);
  }
  for (const std::string& path : os::system_libraries()) finder.add_file(path, Origin::kSystem);
  return std::move(finder).copies();
}

}  // namespace gpushim::doctor
