// Launches from random call chains, and compares each stack in its own trace with what plain
// libunwind saw at that launch. Chains recur with small changes and frames are left uninitialised,
// so the stack is full of stale return addresses that could fool the recognition of a known one.
#define UNW_LOCAL_ONLY
#include <alloca.h>
#include <dlfcn.h>
#include <libunwind.h>

#include <csignal>
#include <fstream>
#include <random>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "shim/format/heap.h"
#include "tests/e2e/client/gpu.h"
#include "tests/e2e/clients/chain_link.h"

using namespace client;
using namespace gpushim::format;

namespace {

constexpr unsigned kRounds = 8;
constexpr unsigned kThreads = 2;
constexpr unsigned kLaunchesPerThread = 1500;

struct Expected {
  // Of the launching function's callers, innermost first.
  std::vector<uintptr_t> addresses;
  std::string plugin;
};

// A launch's grid is one more than its position here.
std::vector<Expected> expected(kRounds* kThreads* kLaunchesPerThread);
CUfunction function = nullptr;
thread_local const Link* interrupted = nullptr;
thread_local uintptr_t signal_return = 0;

void launch_here(const Link* link) {
  unw_context_t context;
  unw_cursor_t cursor;
  unw_getcontext(&context);
  unw_init_local(&cursor, &context);
  std::vector<uintptr_t>& addresses = expected[link->padding].addresses;
  while (unw_step(&cursor) > 0) {
    unw_word_t address = 0;
    unw_get_reg(&cursor, UNW_REG_IP, &address);
    const bool is_interrupted = !addresses.empty() && addresses.back() == signal_return;
    if (address != 0) addresses.push_back(address + (is_interrupted ? 1 : 0));
  }
  MUST(cuLaunchKernel(function, link->padding + 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr));
}

template <size_t Size, size_t Alignment>
void fixed(const Link* link) {
  alignas(Alignment) char contents[Size];
  FOLLOW(link, contents);
}

void with_frame_pointer(const Link* link) { FOLLOW(link, __builtin_frame_address(0)); }

template <size_t Alignment>
void varying(const Link* link) {
  alignas(Alignment) char contents[8];
  void* more = alloca(link->padding);
  asm volatile("" ::"r"(more) : "memory");
  FOLLOW(link, contents);
}

[[gnu::noinline]] void recurse(const Link* link, unsigned depth) {
  if (depth == 0) {
    FOLLOW(link, depth);
  } else {
    recurse(link, depth - 1);
  }
  asm volatile("" ::: "memory");
}

void recursive(const Link* link) { recurse(link, link->padding / 16); }

void through_signal(const Link* link) {
  interrupted = link;
  raise(SIGUSR1);
  asm volatile("" ::: "memory");
}

void on_signal(int /*number*/) {
  signal_return = reinterpret_cast<uintptr_t>(__builtin_return_address(0));
  const Link* link = interrupted;
  FOLLOW(link, link);
}

void launch_from_chains(unsigned seed, unsigned first, void (*plugin_link)(const Link*)) {
  const std::array functions = {fixed<8, 8>, fixed<24, 8>, fixed<200, 8>,      fixed<8, 64>,
                                varying<8>,  varying<8>,   varying<32>,        varying<256>,
                                recursive,   plugin_link,  with_frame_pointer, plugin_link};
  std::mt19937 random(seed);
  const auto any_padding = [&] { return static_cast<unsigned>(random() % 5 * 16); };
  const auto any_link = [&] {
    return Link{random() % 200 == 0 ? through_signal : functions[random() % functions.size()],
                any_padding()};
  };
  std::vector<std::vector<Link>> chains(12);
  for (std::vector<Link>& chain : chains) {
    chain.resize(2 + random() % 8);
    for (Link& link : chain) link = any_link();
  }

  for (unsigned index = first; index < first + kLaunchesPerThread; ++index) {
    std::vector<Link>& chain = chains[random() % chains.size()];
    Link& one = chain[random() % (chain.size() - 1)];
    Link& other = chain[random() % (chain.size() - 1)];
    const unsigned change = random() % 12;
    if (change == 0) one = any_link();
    if (change == 1) one.padding = any_padding();
    // These two leave the innermost frame at much the same address.
    if (change == 2) std::swap(one, other);
    if (change == 3 || change == 4) std::swap(one.padding, other.padding);
    chain.back() = {launch_here, index};
    chain[0].function(chain.data());
  }
}

const char* own_trace() {
  std::ifstream maps("/proc/self/maps");
  std::string line;
  while (std::getline(maps, line) && !line.ends_with(kExtension)) {
  }
  REQUIRE(line.ends_with(kExtension));
  return reinterpret_cast<const char*>(std::stoull(line, nullptr, 16));
}

template <typename Record>
std::span<const Record> records(const char* trace) {
  const auto& section =
      reinterpret_cast<const FileHeader*>(trace)->sections[size_t(Record::kSection)];
  return {reinterpret_cast<const Record*>(trace + section.offset), section.count};
}

template <typename Typed>
Typed cell(const char* trace, Ref ref) {
  const auto& header = *reinterpret_cast<const FileHeader*>(trace);
  const RefLayout layout(header.sections[size_t(Section::kHeap)].capacity);
  const Cell found = records<Cell>(trace)[layout.index_of(ref)];
  REQUIRE(found.tag.generation == layout.generation_of(ref));
  return std::bit_cast<Typed>(found);
}

std::string text(const char* trace, Ref ref) {
  if (ref == 0) return {};
  const auto piece = cell<TextCell>(trace, ref);
  return text(trace, piece.previous).append(piece.bytes.data(), piece.tag.size);
}

void compare_with_trace() {
  const char* trace = own_trace();
  long long compared = 0;
  for (const EventRecord& event : records<EventRecord>(trace)) {
    if (event.kind != EventKind::kLaunch) continue;
    const Expected& wanted = expected[event.detail.launch.shape.grid[0] - 1];
    std::vector<uintptr_t> addresses;
    REQUIRE(event.stacks.native != 0);
    for (auto frame = cell<NativeFrameCell>(trace, event.stacks.native); frame.caller != 0;) {
      frame = cell<NativeFrameCell>(trace, frame.caller);
      addresses.push_back(frame.address);
      // Under an emulator, a signal returns through code that is in no module.
      if (frame.module == 0) continue;
      const std::string module =
          text(trace, cell<FileCell>(trace, cell<ModuleCell>(trace, frame.module).file).path);
      REQUIRE(!module.ends_with("_frame.so") || module.ends_with(wanted.plugin));
    }
    REQUIRE(addresses == wanted.addresses);
    ++compared;
  }
  tell("compared", compared);
  tell("launched", static_cast<long long>(expected.size()));
}

}  // namespace

SCENARIO(compares) {
  CUcontext context = start();
  function = kernel("any");
  struct sigaction action {};
  action.sa_handler = on_signal;
  action.sa_flags = SA_NODEFER;
  sigaction(SIGUSR1, &action, nullptr);

  auto* const close_unseen =
      reinterpret_cast<decltype(&dlclose)>(dlsym(dlopen("libdl.so.2", RTLD_NOW), "dlclose"));
  void* earlier_link = nullptr;
  int replacements = 0;
  for (unsigned round = 0; round < kRounds; ++round) {
    const char* name = round % 2 == 0 ? "libsmall_frame.so" : "liblarge_frame.so";
    void* plugin = dlopen(name, RTLD_NOW);
    REQUIRE(plugin != nullptr);
    void* link = dlsym(plugin, "plugin_link");
    replacements += link == earlier_link ? 1 : 0;
    earlier_link = link;

    std::array<std::thread, kThreads> threads;
    for (unsigned thread = 0; thread < kThreads; ++thread) {
      const unsigned first = (round * kThreads + thread) * kLaunchesPerThread;
      for (Expected& one : std::span(&expected[first], kLaunchesPerThread)) one.plugin = name;
      // Each pair of rounds has the same chains, through the two libraries.
      const unsigned seed = number_argument(0) * 100 + round / 2 * kThreads + thread;
      threads[thread] = std::thread([=] {
        MUST(cuCtxSetCurrent(context));
        launch_from_chains(seed, first, reinterpret_cast<void (*)(const Link*)>(link));
      });
    }
    for (std::thread& thread : threads) thread.join();
    MUST((round % 4 < 2 ? dlclose : close_unseen)(plugin));
    unw_flush_cache(unw_local_addr_space, 0, 0);
  }
  tell("replacements", replacements);
  compare_with_trace();
}
