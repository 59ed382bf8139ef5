#include "shim/stacks/notebook_files.h"

#include <algorithm>

#include "shim/base/lock.h"
#include "shim/base/per_process.h"

namespace gpushim::stacks {
namespace {

GPUSHIM_PER_PROCESS Lock lock;
GPUSHIM_PER_PROCESS std::array<NotebookFile, 32> files{};
GPUSHIM_PER_PROCESS size_t count = 0;

}  // namespace

// As in /tmp/ipykernel_4127/2891733061.py.
bool is_notebook_file(std::string_view path) {
  constexpr std::string_view kFolder = "ipykernel_";
  const size_t folder = path.rfind(kFolder);
  return folder != std::string_view::npos && path.ends_with(".py") &&
         path.find_first_not_of("0123456789/\\", folder + kFolder.size()) == path.size() - 3;
}

void add_notebook_file(std::string_view path) {
  NotebookFile file{};
  if (path.size() >= file.size() || !is_notebook_file(path)) return;
  path.copy(file.data(), path.size());
  const Guard guard(lock);
  if (count < files.size() && std::ranges::count(std::span(files).first(count), file) == 0) {
    files[count] = file;
    store_relaxed(count, count + 1);
  }
}

std::optional<NotebookFile> take_notebook_file() {
  if (load_relaxed(count) == 0) return std::nullopt;
  const Guard guard(lock);
  if (count == 0) return std::nullopt;
  store_relaxed(count, count - 1);
  return files[count];
}

}  // namespace gpushim::stacks
