#include "shim/platform/linux/program.h"

#include <algorithm>

#include "shim/platform.h"
#include "shim/platform/linux/loader.h"
#include "shim/platform/linux/modules.h"
#include "shim/platform/linux/symbol_table.h"

namespace gpushim::platform {
namespace {

using Arguments = std::span<char* const>;

constinit uintptr_t interpreter_begin = 0;
constinit uintptr_t interpreter_size = 0;
constinit bool reads_commands = false;
constinit bool is_kernel = false;
constinit bool is_worker = false;

// A shell with no script and no -c takes its commands from a person, or from something like one.
bool is_shell_at_prompt(Arguments arguments) {
  constexpr std::array<std::string_view, 9> kShells = {"sh",  "bash", "dash", "ash", "zsh",
                                                       "ksh", "fish", "csh",  "tcsh"};
  std::string_view name = arguments[0];
  // A login shell's name begins with a dash.
  name.remove_prefix(name.find_last_of("/-") + 1);
  if (std::ranges::count(kShells, name) == 0) return false;
  for (size_t index = 1; index < arguments.size(); ++index) {
    const std::string_view word = arguments[index];
    if (word == "--rcfile" || word == "--init-file" || word == "-o" || word == "-C") {
      ++index;
    } else if (!word.starts_with('-') || word.starts_with("--command")) {
      return false;
    }
  }
  return true;
}

}  // namespace

void recognise_program(int count, char** arguments) {
  const Arguments words(arguments, count);
  reads_commands = !words.empty() && is_shell_at_prompt(words);
  is_kernel = std::ranges::count(words, std::string_view("ipykernel_launcher")) != 0;
  is_worker = std::ranges::any_of(
      words, [](std::string_view word) { return word.find("from multiprocessing.") != word.npos; });
  any_module([](const dl_phdr_info& module) {
    const void* function = exported_by(module, "Py_GetVersion");
    const ElfW(Phdr)* code = function != nullptr ? segment_at(module, function) : nullptr;
    if (code == nullptr) return false;
    interpreter_begin = module.dlpi_addr + code->p_vaddr;
    interpreter_size = code->p_memsz;
    return true;
  });
}

bool is_in_interpreter(const void* address) {
  return reinterpret_cast<uintptr_t>(address) - interpreter_begin < interpreter_size;
}

bool is_multiprocessing_worker() { return is_worker; }
bool starts_separate_jobs() { return reads_commands; }
bool is_separate_job() { return is_kernel; }

// Go's runtime makes the system call itself. Only a program with cgo can reach the driver.
bool may_exit_unseen() {
  bool is_go = false;
  any_module([&](const dl_phdr_info& program) {
    is_go = exported_by(program, "crosscall2") != nullptr;
    return true;
  });
  return is_go;
}

}  // namespace gpushim::platform
