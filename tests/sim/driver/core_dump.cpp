// A GPU core dump with one thread in it, laid out as cudacoredump.h says. cuda-gdb opens it.
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <fstream>
#include <vector>

#include "tests/sim/driver/fault_reports.h"
#include "tests/sim/driver/platform.h"
#include "tools/base/elf.h"

namespace cudasim {
namespace {

namespace elf = gpushim::elf;

constexpr uint64_t kCodeAddress = 0x7f00'0000'0000;
constexpr uint32_t kStringTable = 3;

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

template <typename... Fields>
std::string packed(const Fields&... fields) {
  return (std::string(reinterpret_cast<const char*>(&fields), sizeof fields) + ...);
}

template <typename Record>
Record& at(std::string& bytes, uint64_t offset) {
  return *reinterpret_cast<Record*>(&bytes.at(offset));
}

class ElfWriter {
 public:
  uint64_t add_string(const std::string& text) {
    strings_ += text + '\0';
    return strings_.size() - text.size() - 1;
  }

  // Returns its index. Its one entry is all of `bytes`, unless `entry_size` says otherwise.
  uint32_t add(const std::string& name, uint32_t type, const std::string& bytes, uint32_t link,
               uint64_t entry_size = 0) {
    sections_.push_back({static_cast<uint32_t>(add_string(name)), type, 0, 0,
                         sizeof(elf::Header) + body_.size(), bytes.size(), link, 0, 1,
                         entry_size != 0 ? entry_size : bytes.size()});
    body_ += bytes + std::string(-bytes.size() % 8, '\0');
    return sections_.size() - 1;
  }

  std::string finish(uint16_t type) {
    const std::string shared = strings_ + ".strtab" + '\0' + ".shstrtab" + '\0';
    add(".strtab", kStringTable, shared, 0, 1);
    const uint32_t names = add(".shstrtab", kStringTable, shared, 0, 1);
    std::string file = packed(elf::Header{elf::kMagic,
                                          {2, 1, 1, 0x33, 7},
                                          type,
                                          elf::kCudaMachine,
                                          1,
                                          0,
                                          0,
                                          sizeof(elf::Header) + body_.size(),
                                          0,
                                          sizeof(elf::Header),
                                          0,
                                          0,
                                          sizeof(elf::Section),
                                          static_cast<uint16_t>(sections_.size()),
                                          static_cast<uint16_t>(names)}) +
                       body_;
    for (const elf::Section& section : sections_) file += packed(section);
    return file;
  }

 private:
  std::string strings_{'\0'};
  std::string body_;
  std::vector<elf::Section> sections_{{}};
};

// For an image that is PTX or a fat binary, of which the simulator knows only the kernel's name.
std::string bare_image(const std::string& kernel) {
  ElfWriter image;
  const elf::Symbol symbol = {
      static_cast<uint32_t>(image.add_string(kernel)), elf::kFunction, 0, 1, kCodeAddress, 1 << 20};
  image.add(".symtab", elf::kSymbolTable, packed(elf::Symbol{}, symbol), 2, sizeof symbol);
  return image.finish(2);
}

// Gives the code addresses, as loading it would. Returns the kernel's.
uint64_t relocate(std::string& image, const std::string& kernel) {
  constexpr uint64_t kExecutable = 4;
  constexpr uint32_t kWithAddends = 4, kWithoutAddends = 9, kAbsolute64 = 2;
  const auto header = at<elf::Header>(image, 0);
  const auto section = [&](uint64_t index) -> elf::Section& {
    return at<elf::Section>(image, header.sections + index * header.section_size);
  };
  uint64_t entry = 0;
  for (uint64_t index = 0; index < header.section_count; ++index) {
    if ((section(index).flags & kExecutable) != 0)
      section(index).address = kCodeAddress + (index << 24);
  }
  for (uint64_t index = 0; index < header.section_count; ++index) {
    const elf::Section& table = section(index);
    for (uint64_t place = 0; table.type == elf::kSymbolTable && place < table.size;
         place += table.entry_size) {
      auto& symbol = at<elf::Symbol>(image, table.offset + place);
      if (symbol.section < header.section_count) symbol.value += section(symbol.section).address;
      if (kernel == &image.at(section(table.link).offset + symbol.name)) entry = symbol.value;
    }
  }
  for (uint64_t index = 0; index < header.section_count; ++index) {
    const elf::Section& table = section(index);
    if (table.type != kWithAddends && table.type != kWithoutAddends) continue;
    for (uint64_t place = table.offset; place < table.offset + table.size;
         place += table.entry_size) {
      if (at<uint32_t>(image, place + 8) != kAbsolute64) continue;
      const uint64_t symbol =
          section(table.link).offset + at<uint32_t>(image, place + 12) * sizeof(elf::Symbol);
      char* const word = &image.at(section(table.info).offset + at<uint64_t>(image, place));
      uint64_t value = 0;
      std::memcpy(&value, table.type == kWithAddends ? &image.at(place + 16) : word, sizeof value);
      value += at<elf::Symbol>(image, symbol).value;
      std::memcpy(word, &value, sizeof value);
    }
  }
  return entry;
}

uint32_t exception_for(CUresult code) {
  switch (code) {
    case CUDA_ERROR_ASSERT:
      return 12;
    case CUDA_ERROR_MISALIGNED_ADDRESS:
      return 6;
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
      return 4;
    default:
      return 14;
  }
}

std::string core_dump(const FaultingKernel& kernel, CUresult code) {
  std::string image = kernel.cubin ? *kernel.cubin : "";
  const uint64_t entry = image.empty() ? kCodeAddress : relocate(image, kernel.name);
  if (image.empty()) image = bare_image(kernel.name);
  const uint64_t pc = entry + kernel.offset;
  const auto last = [](const std::array<uint32_t, 3>& size) {
    return std::array{size[0] - 1, size[1] - 1, size[2] - 1};
  };
  constexpr uint64_t kContext = 0x1000, kModule = 0x2000, kGrid = 7, kNone = 0;
  constexpr uint32_t kActiveGrid = 2, kRegisters = 32;

  ElfWriter dump;
  const auto add = [&](const char* name, uint32_t type, const std::string& bytes, uint32_t link,
                       uint64_t entry_size = 0) {
    return dump.add(std::string(".cudbg.") + name, 0x80000000 + type, bytes, link, entry_size);
  };
  const std::array names = {dump.add_string("Simulated GPU"), dump.add_string("GA100"),
                            dump.add_string("sm_80")};
  // Its ids, its counts of SMs, warps, lanes, registers and predicates, and its architecture.
  const uint32_t devices = add(
      "devtbl", 9,
      packed(names, std::array<uint32_t, 14>{0, 1, 0, 1, 64, 32, 255, 8, 8, 0, 16, 0, 63, 8}), 0);
  const uint32_t contexts = add(
      "ctxtbl.dev0", 10, packed(kContext, kNone, kNone, kNone, 0U, kernel.host_thread), devices);
  add("relfimg.dev0.ctx0", 7, image, add("modtbl.dev0.ctx0", 16, packed(kModule), contexts), 1);
  add("gridtbl.dev0", 12,
      packed(kGrid, kContext, entry, entry, kModule, kNone, kNone, 0U, 0U, kActiveGrid, kRegisters,
             kernel.grid, kernel.block, 0U, kernel.host_thread),
      devices);
  const uint32_t multiprocessors =
      add("smtbl.dev0", 11, packed(0U, 0U, exception_for(code), 1U, pc), devices);
  const uint32_t blocks =
      add("ctatbl.dev0.sm0", 13, packed(kGrid, last(kernel.grid), 0U), multiprocessors);
  const uint32_t warps =
      add("wptbl.dev0.sm0.cta0", 14, packed(pc, 0U, 1U, 1U, 0U, 1U, 0U, kRegisters, 0U), blocks);
  const uint32_t lanes = add(
      "lntbl.dev0.sm0.cta0.wp0", 15,
      packed(pc, kernel.offset, 0U, last(kernel.block), exception_for(code), 0U, 0U, 0U), warps);
  add("regs.dev0.sm0.cta0.wp0.ln0", 5, std::string(size_t{4} * kRegisters, '\0'), lanes, 4);
  add("pred.dev0.sm0.cta0.wp0.ln0", 17, std::string(32, '\0'), lanes, 4);
  return dump.finish(elf::kCoreFile);
}

bool is_wanted() { return variable("CUDA_ENABLE_COREDUMP_ON_EXCEPTION") == "1"; }

}  // namespace

std::string cubin_for_dump(const void* image) {
  if (!is_wanted() ||
      std::strncmp(static_cast<const char*>(image), elf::kMagic.data(), elf::kMagic.size()) != 0)
    return {};
  elf::Header header{};
  std::memcpy(&header, image, sizeof header);
  return {static_cast<const char*>(image),
          std::max(header.sections + uint64_t{header.section_count} * header.section_size,
                   header.segments + uint64_t{header.segment_count} * header.segment_size)};
}

void dump_core_if_wanted(const FaultingKernel& kernel, CUresult code) {
  if (!is_wanted()) return;
  const Identity self = identify();
  std::string path = variable("CUDA_COREDUMP_FILE");
  if (path.empty()) path = "core_%t_%h_%p.nvcudmp";
  for (const auto& [field, value] : {std::pair("%h", self.host),
                                     {"%p", std::to_string(self.process)},
                                     {"%t", std::to_string(std::time(nullptr))}}) {
    if (const size_t place = path.rfind(field); place != std::string::npos)
      path.replace(place, 2, value);
  }
  std::ofstream(path, std::ios::binary) << core_dump(kernel, code);
  if (variable("CUDA_COREDUMP_GENERATION_FLAGS").find("skip_abort") == std::string::npos)
    std::abort();
}

}  // namespace cudasim
