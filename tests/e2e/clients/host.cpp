// Things that real programs do around their CUDA calls, which a preload could break.
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdlib>
#include <cstring>

#include "tests/e2e/client/gpu.h"

using namespace client;

namespace {

CUcontext context = nullptr;
CUfunction function = nullptr;
std::atomic<bool> is_stopping = false;

void prepare() {
  context = start();
  function = kernel("work");
}

pthread_t spawn(void (*body)(), size_t stack_size = size_t{1} << 20) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  MUST(pthread_attr_setstacksize(&attributes, stack_size));
  pthread_t thread = 0;
  const auto run = [](void* argument) -> void* {
    if (context != nullptr) cuCtxSetCurrent(context);
    reinterpret_cast<void (*)()>(argument)();
    return nullptr;
  };
  MUST(pthread_create(&thread, &attributes, run, reinterpret_cast<void*>(body)));
  return thread;
}

void join(pthread_t thread) { MUST(pthread_join(thread, nullptr)); }

template <size_t Count, typename Meanwhile>
void with_threads(void (*body)(), Meanwhile meanwhile) {
  pthread_t threads[Count];
  for (pthread_t& thread : threads) thread = spawn(body);
  meanwhile();
  is_stopping = true;
  for (const pthread_t thread : threads) join(thread);
}

// Each path is another stack, so the shim keeps unwinding and taking its locks.
[[gnu::noinline]] void launch_along(unsigned path) {
  if (path <= 1) {
    launch(function);
  } else if (path % 2 == 0) {  // NOLINT(bugprone-branch-clone): two call sites
    launch_along(path / 2);
    asm volatile("nop");
  } else {
    launch_along(path / 2);
    asm volatile("nop; nop");
  }
}

void use_everything() {
  CUstream stream = new_stream();
  CUevent event = new_event();
  const CUdeviceptr block = allocate(kMib);
  launch(kernel("work"), stream);
  launch(function, CU_STREAM_PER_THREAD);
  MUST(cuMemsetD8Async(block, 0, 64, stream));
  MUST(cuEventRecord(event, stream));
  MUST(cuEventSynchronize(event));
  REQUIRE_RESULT(cuDeviceGet(nullptr, 99) != CUDA_SUCCESS, true);
  MUST(cuMemFree(block));
  MUST(cuEventDestroy(event));
  MUST(cuStreamDestroy(stream));
}

void keep_launching() {
  for (unsigned path = 0; !is_stopping; ++path) launch_along(path % 4096);
}

int status_of(pid_t child) {
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child);
  return status;
}

long long resident_kib() {
  char text[128] = {};
  const int file = open("/proc/self/statm", O_RDONLY);
  REQUIRE(read(file, text, sizeof text - 1) > 0 && close(file) == 0);
  return std::strtoll(std::strchr(text, ' '), nullptr, 10) * (getpagesize() / 1024);
}

// Calls `body` from code that has no unwind tables and a wild frame pointer.
void call_from_generated_code(void (*body)()) {
#ifdef __x86_64__
  // push rbp; mov ebp, 0x1000; call rdi; pop rbp; ret
  const unsigned char code[] = {0x55, 0xbd, 0, 0x10, 0, 0, 0xff, 0xd7, 0x5d, 0xc3};
#else
  // stp x29, x30, [sp, -16]!; mov x29, 0x1000; blr x0; ldp x29, x30, [sp], 16; ret
  const unsigned code[] = {0xa9bf7bfd, 0xd282001d, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0};
#endif
  auto* page = static_cast<char*>(mmap(nullptr, sizeof code, PROT_READ | PROT_WRITE | PROT_EXEC,
                                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  std::memcpy(page, code, sizeof code);
  __builtin___clear_cache(page, page + sizeof code);
  reinterpret_cast<void (*)(void (*)())>(page)(body);
}

}  // namespace

SCENARIO(busy_threads) {
  prepare();
  const auto work = [] {
    for (unsigned round = 0; round < 200; ++round) {
      use_everything();
      launch_along(round);
      if (round % 64 == 0) MUST(cuCtxSynchronize());
    }
  };
  with_threads<4>(work, [] {});
}

SCENARIO(many_queries) {
  prepare();
  const auto work = [] {
    CUdevice device = 0;
    for (unsigned round = 0; round < 100'000; ++round) cuCtxGetDevice(&device);
  };
  with_threads<4>(work, [] {});
}

SCENARIO(launches_nothing) {
  tell("status", cuLaunchKernel(nullptr, 0, 0, 0, 0, 0, 0, 0, nullptr, nullptr, nullptr));
}

SCENARIO(threads_start_at_once) {
  static pthread_barrier_t together;
  pthread_barrier_init(&together, nullptr, 8);
  const auto work = [] {
    pthread_barrier_wait(&together);
    start();
    launch("work");
  };
  with_threads<8>(work, [] {});
}

SCENARIO(threads_meet_one_fault) {
  prepare();
  const auto work = [] {
    while (cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr) ==
               CUDA_SUCCESS &&
           cuCtxSynchronize() == CUDA_SUCCESS) {
    }
  };
  with_threads<4>(work, [] {});
}

SCENARIO(forks_while_launching) {
  prepare();
  with_threads<3>(keep_launching, [] {
    for (int round = 0; round < number_argument(0); ++round) {
      const pid_t child = fork();
      if (child == 0) {
        int version = 0;
        _exit(cuDriverGetVersion(&version));
      }
      REQUIRE_RESULT(status_of(child), 0);
    }
  });
}

SCENARIO(short_lived_threads) {
  prepare();
  const auto batch = [](long long threads) {
    for (long long count = 0; count < threads; count += 4) {
      with_threads<4>([] { launch(function, CU_STREAM_PER_THREAD); }, [] {});
      MUST(cuCtxSynchronize());
    }
  };
  batch(number_argument(0) / 2);
  const long long before = resident_kib();
  batch(number_argument(0) / 2);
  tell("growth_kib", resident_kib() - before);
}

SCENARIO(smallest_stack) {
  const auto work = [] {
    prepare();
    use_everything();
    AT("guilty"), launch("bad");
    meet_fault();
  };
  join(spawn(work, PTHREAD_STACK_MIN));
}

SCENARIO(cancelled_thread) {
  static std::atomic<bool> has_finished = false;
  const auto work = [] {
    pthread_cancel(pthread_self());
    prepare();
    launch("bad");
    meet_fault();
    has_finished = true;
    pthread_testcancel();
    std::abort();
  };
  join(spawn(work));
  REQUIRE(has_finished);
  MUST(cuInit(0));
}

SCENARIO(calls_while_ending) {
  struct Launcher {
    ~Launcher() { launch(function); }
  };
  std::atexit([] { launch(function); });
  prepare();
  static const Launcher at_exit;
  join(spawn([] {
    static pthread_key_t key;
    pthread_key_create(&key, [](void*) { MUST(cuInit(0)); });
    pthread_setspecific(key, &key);
    thread_local const Launcher at_thread_exit;
  }));
}

SCENARIO(exits_while_threads_launch) {
  prepare();
  const auto work = [] {
    while (true) cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr);
  };
  for (int count = 0; count < 3; ++count) spawn(work);
  usleep(20'000);
  std::exit(7);
}

SCENARIO(shows_its_state) {
  errno = EDOM;
  prepare();
  use_everything();
  launch("bad");
  meet_fault();
  tell("errno", errno);
  tell("umask", umask(0));
  for (int count = 0; count < 4; ++count) tell("descriptor", dup(0));
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  for (int number = 1; number < SIGSYS; ++number) {
    struct sigaction action {};
    sigaction(number, nullptr, &action);
    tell("handler", reinterpret_cast<long long>(action.sa_handler));
    tell("flags", action.sa_flags & (SA_SIGINFO | SA_ONSTACK));
    tell("blocked", sigismember(&blocked, number));
  }
  tell("replaced", reinterpret_cast<long long>(std::signal(SIGSEGV, SIG_IGN)));
}

SCENARIO(starts_with_no_descriptors) {
  closefrom(0);
  prepare();
  launch(function);
  REQUIRE_RESULT(open("/dev/null", O_RDONLY), 0);
}

SCENARIO(reuses_every_descriptor) {
  prepare();
  launch(function);
  closefrom(0);
  constexpr int kFiles = 16;
  for (int index = 0; index < kFiles; ++index) {
    const char name[] = {static_cast<char>('a' + index), '\0'};
    REQUIRE_RESULT(open(name, O_RDWR | O_CREAT, 0600), index);
    REQUIRE(pwrite(index, "mine", 4, 0) == 4);
  }
  call_from_generated_code([] { launch("bad"); });
  call_from_generated_code([] { meet_fault(); });
  for (int index = 0; index < kFiles; ++index) {
    REQUIRE(lseek(index, 0, SEEK_CUR) == 0 && lseek(index, 0, SEEK_END) == 4);
  }
}

// The argument says when the program installs a handler for SIGBUS: before, after or never.
SCENARIO(loses_its_trace) {
  const auto handle_if = [](const char* when) {
    if (std::strcmp(argument(0), when) == 0) std::signal(SIGBUS, [](int) { _exit(42); });
  };
  handle_if("before");
  prepare();
  handle_if("after");
  const CUdeviceptr held = allocate(600 * kMib);
  CUstream stream = new_stream();
  begin_capture(stream);
  launch(function, stream);
  CUgraphExec graph = instantiate(end_capture(stream));
  with_threads<2>(keep_launching, wait_for_test);

  MUST(cuGraphLaunch(graph, stream));
  use_everything();
  CUdeviceptr refused = 0;
  tell("over_limit", cuMemAlloc(&refused, 600 * kMib));
  MUST(cuMemFree(held));
  MUST(cuMemFree(allocate(900 * kMib)));
  launch("bad");
  meet_fault();
  std::raise(SIGBUS);
}

// The argument says how the program turns SIGBUS away: blocks_before, blocks_after or ignores.
SCENARIO(loses_its_trace_without_sigbus) {
  const auto is = [](const char* how) { return std::strcmp(argument(0), how) == 0; };
  sigset_t signals;
  sigfillset(&signals);
  if (is("blocks_before")) pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  prepare();
  if (is("blocks_after")) sigprocmask(SIG_SETMASK, &signals, nullptr);
  if (is("ignores")) std::signal(SIGBUS, SIG_IGN);
  wait_for_test();
  use_everything();

  kill(getpid(), SIGBUS);
  sigpending(&signals);
  tell("pending", sigismember(&signals, SIGBUS));
  pthread_sigmask(SIG_BLOCK, nullptr, &signals);
  tell("blocked", sigismember(&signals, SIGBUS));
}

// As a JVM does, it passes a fault to the handler that it found, and reports it if there was none.
SCENARIO(chains_to_earlier_handler) {
  prepare();
  static struct sigaction earlier {};
  struct sigaction own {};
  own.sa_flags = SA_SIGINFO;
  own.sa_sigaction = [](int number, siginfo_t* info, void* state) {
    if (earlier.sa_handler != SIG_DFL) return earlier.sa_sigaction(number, info, state);
    tell("crash_log", 1);
    std::abort();
  };
  sigaction(SIGSEGV, &own, &earlier);
  std::raise(SIGSEGV);
}

// As Python's faulthandler does.
SCENARIO(handles_then_raises) {
  std::signal(SIGSEGV, [](int number) {
    std::signal(number, SIG_DFL);
    std::raise(number);
  });
  prepare();
  std::raise(SIGSEGV);
}

SCENARIO(handles_bus_error_once) {
  prepare();
  struct sigaction once {};
  once.sa_flags = SA_RESETHAND;
  once.sa_handler = [](int) { tell("handled", 1); };
  sigaction(SIGBUS, &once, nullptr);
  // A child of vfork resets its handlers before exec, in memory that it shares with its parent.
  const pid_t child = vfork();  // NOLINT(bugprone-unsafe-functions)
  if (child == 0) {
    std::signal(SIGBUS, SIG_DFL);  // NOLINT(clang-analyzer-unix.Vfork)
    _exit(0);
  }
  status_of(child);
  std::raise(SIGBUS);
  std::raise(SIGBUS);
}

SCENARIO(throws_around_calls) {
  prepare();
  struct Guard {
    ~Guard() { launch(function); }
  };
  for (int round = 0; round < 3; ++round) {
    try {
      const Guard guard;
      launch(function);
      throw round;
    } catch (int caught) {
      tell("caught", caught);
    }
  }
}
