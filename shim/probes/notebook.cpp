#include "shim/probes/notebook.h"

#include "shim/common/privacy.h"
#include "shim/objects/reclaim.h"
#include "shim/stacks/notebook_files.h"
#include "shim/trace/process.h"
#include "shim/trace/trace.h"

namespace gpushim::probes::python {
namespace {

constexpr size_t kLongestSource = size_t{16} << 10;

// Zero unless the file is a cell's.
uint32_t number_of(const char* file) {
  const Reference shell = loaded_module("IPython.core.interactiveshell")["InteractiveShell"];
  const Reference number = entry_of(shell["_instance"]["compile"]["_filename_map"], file);
  return number ? std::max(api.to_long(number.get()), 0L) : 0;
}

// Whole lines, as many as fit.
std::span<char> copy_source(const char* file, std::span<char> buffer) {
  constexpr Size kLines = 2;
  const Reference lines =
      entry_of(loaded_module("linecache")["cache"], file).then(api.sequence_item, kLines);
  size_t size = 0;
  for (Size index = 0;; ++index) {
    const Reference line = in_utf8(lines.then(api.sequence_item, index));
    if (!line || line.bytes().size() > buffer.size() - size) return buffer.first(size);
    size += line.bytes().copy(&buffer[size], line.bytes().size());
  }
}

void record_cell(const char* file, std::string_view source) {
  const uint32_t number = number_of(file);
  objects::with_room([&] {
    trace::heap.intern(format::NotebookCell{.file = trace::heap_text(file),
                                            .source = trace::heap.intern_bytes(source),
                                            .number = number});
  });
}

}  // namespace

void note_running(const Reference& code) {
  if (trace::process() == nullptr) return;
  record_notebook_cells();
  const Reference file = in_utf8(code["co_filename"]);
  if (stacks::is_notebook_file(file.bytes())) record_cell(file.bytes().data(), {});
}

// Most cells never reach the GPU, and one of those may well hold a password.
void record_notebook_cells() {
  while (const std::optional<stacks::NotebookFile> file = stacks::take_notebook_file()) {
    auto* buffer = static_cast<char*>(platform::reserve_pages(kLongestSource));
    if (buffer == nullptr) return;
    const std::span<char> source = copy_source(file->data(), {buffer, kLongestSource});
    common::mask_secrets_in_source(source);
    record_cell(file->data(), {source.data(), source.size()});
    platform::release_pages(buffer, kLongestSource);
  }
}

}  // namespace gpushim::probes::python
