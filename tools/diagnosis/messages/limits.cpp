// The host's memory, disks and limits.
#include "tools/diagnosis/messages/known_message.h"

namespace gpushim::rules {
namespace {

bool check_open_files(const Match& match, Verdict& verdict) {
  constexpr uint64_t kAmple = 65536;
  const std::optional<uint64_t> limit = match.host.number(fact::kOpenFilesLimit);
  if (limit)
    verdict.because("The process's limit is {} open files (ulimit -n).", number_text(*limit));
  if (limit && match.host.number(fact::kOpenFiles) > *limit - *limit / 8)
    verdict.confidence = kCertain;
  const uint64_t most =
      std::min(match.host.number(fact::kOpenFilesHardLimit).value_or(kAmple), kAmple);
  if (most > limit) {
    verdict.suggest("Raise the limit on open files in the shell or script that starts the job:",
                    fmt::format("ulimit -n {}", most));
  } else if (limit < kAmple) {
    advise_raising_limit(match.facts, 'n', "nofile", std::to_string(kAmple), verdict);
  }
  verdict.advise("{}", match.facts.evidence.has_pytorch || !match.package("torch").empty()
                           ? "Clone any tensors that you keep from a DataLoader, or call "
                             "`torch.multiprocessing.set_sharing_strategy(\"file_system\")`: each "
                             "tensor from a worker holds a file open."
                           : "Look for files or sockets that the program opens and never closes.");
  return true;
}

bool check_threads(const Match& match, Verdict& verdict) {
  if (const auto limit = match.host.number(fact::kTasksLimit))
    verdict.because("The job's cgroup allows {} threads in all (pids.max).", number_text(*limit));
  if (const auto limit = match.host.number(fact::kThreadsLimit))
    verdict.because("The user's limit is {} threads (ulimit -u).", number_text(*limit));
  if (const auto limit = match.host.number(fact::kAddressSpaceLimit))
    verdict.because("Each thread's stack also counts against ulimit -v, which is {}.",
                    bytes_text(*limit));
  return true;
}

bool check_locked_memory(const Match& match, Verdict& verdict) {
  const std::optional<uint64_t> limit = match.host.number(fact::kLockedBytesLimit);
  // It was looked for, and there is none.
  if (!limit && match.host.find(fact::kOpenFilesLimit) != nullptr) return false;
  if (limit)
    verdict.because("The process's limit on locked memory is {} (ulimit -l).", bytes_text(*limit));
  advise_raising_limit(match.facts, 'l', "memlock", "unlimited", verdict);
  return true;
}

bool check_host_memory(const Match& match, Verdict& verdict) {
  const uint64_t asked = match.facts.exceptions.requested_bytes();
  const std::optional<uint64_t> total = match.host.number(fact::kHostBytes);
  if (match.facts.exceptions.is_about(Topic::kGpuOutOfMemory) ||
      match.facts.symptom.code() == kOutOfMemory || match.exception.says("cuda*") ||
      match.exception.says("ibv_*")) {
    return false;
  }
  cite_host_memory(match.facts, verdict);
  if (const auto space = match.host.number(fact::kAddressSpaceLimit)) {
    verdict.because(
        "Its address space is limited to {} (ulimit -v), and CUDA reserves far more than it uses.",
        bytes_text(*space));
    advise_raising_limit(match.facts, 'v', "as", "unlimited", verdict);
  }
  if (total && asked > total) {
    verdict.summary = fmt::format(
        "A single allocation asked for {} of CPU RAM, more than the host has.", bytes_text(asked));
    verdict.advise("Check the tensor shapes at that line, or process the data in smaller chunks.");
  } else {
    advise_more_host_memory(match.facts, verdict);
  }
  return true;
}

bool check_ray_memory(const Match& match, Verdict& verdict) {
  cite_host_memory(match.facts, verdict);
  verdict.advise("{}", match.row.fix);
  advise_more_host_memory(match.facts, verdict);
  return true;
}

bool check_worker_killed(const Match& match, Verdict& verdict) {
  cite_host_memory(match.facts, verdict);
  advise_more_host_memory(match.facts, verdict);
  return true;
}

bool check_disks(const Match& match, Verdict& verdict) {
  constexpr uint64_t kNearlyFull = uint64_t{256} << 20;
  if (match.facts.exceptions.is_about(Topic::kSharedMemoryFull) || match.exception.says("inotify"))
    return false;
  std::vector<std::string> full;
  std::vector<std::string> roomy;
  for (const HostFact& disk : match.host.all(fact::kDiskFreeBytes)) {
    const std::string name = disk.subject == "." ? "the working directory" : disk.subject;
    const auto free = static_cast<uint64_t>(disk.number);
    if (match.host.number(fact::kDiskFreeFiles, disk.subject) == 0) {
      full.push_back(name + " has run out of inodes");
    } else {
      (free < kNearlyFull ? full : roomy)
          .push_back(fmt::format("{} has {} free", name, bytes_text(free)));
    }
  }
  if (!full.empty()) {
    verdict.confidence = kCertain;
    verdict.summary = fmt::format("A disk is full: {}.", joined(full, ", and "));
  } else if (!roomy.empty()) {
    verdict.because(
        "Just after the failure, {}. So a different disk was full, a quota was reached, or the "
        "file needed more space than that.",
        joined(roomy, "; "));
  }
  return true;
}

}  // namespace

KnownMessages limit_messages() {
  return {
      {Cause("host-limit"),
       "open-files",
       {"Too many open files", "received 0 items of ancdata"},
       "The process has too many open files.",
       "Raise `ulimit -n`. Clone tensors that you keep from DataLoader workers.",
       kLikely,
       check_open_files},
      {Cause("host-limit"),
       "threads",
       {"can't start new thread", "pthread_create failed",
        "BlockingIOError ... [Errno 11] ... fork", "Thread creation failed",
        "ThreadPoolBuildError"},
       "The job hit a limit on its number of threads.",
       "Lower `OMP_NUM_THREADS` and `OPENBLAS_NUM_THREADS`, and use fewer workers. Or raise "
       "`ulimit -u`, or the container's `--pids-limit`.",
       kLikely,
       check_threads},
      {Cause("host-limit"),
       "locked-memory",
       {"ibv_reg_mr* ... Cannot allocate memory", "ibv_create_* ... Cannot allocate memory"},
       "InfiniBand could not lock memory, because the limit on locked memory is too low.",
       "Set `ulimit -l unlimited`, or `docker run --ulimit memlock=-1`.",
       kLikely,
       check_locked_memory},
      {Cause("host-memory"),
       "ray",
       {"killed due to the node running low on memory", "killed due to memory pressure"},
       "Ray killed a worker because the node's RAM (not GPU memory) was nearly full.",
       "Run fewer tasks at once, and turn off anything that keeps weights in RAM, such as vLLM's "
       "sleep mode or offloading.",
       kCertain,
       check_ray_memory},
      {Cause("host-memory"),
       "worker-killed",
       {"DataLoader worker ... killed by signal: Killed"},
       "A DataLoader worker was killed, usually because the job ran out of CPU RAM.",
       "Give the job more RAM, or lower `num_workers`.",
       kLikely,
       check_worker_killed},
      {Cause("host-memory"),
       "allocation",
       {"DefaultCPUAllocator ... memory", "MemoryError", "_ArrayMemoryError", "std::bad_alloc",
        "[Errno 12]", "unable to mmap ... Cannot allocate memory",
        "Cannot allocate memory (os error 12)",
        "OOM when allocating tensor ... CPU:0 by allocator"},
       "The job ran out of CPU RAM (not GPU memory).",
       "Give the job more RAM, or use less.",
       kCertain,
       check_host_memory},
      {Cause("disk-full"),
       "quota",
       {"Disk quota exceeded"},
       "A write failed because your disk quota (bytes or number of files) is used up.",
       "Delete files (`quota -s` shows usage), and move caches to scratch space with `HF_HOME`, "
       "`TRITON_CACHE_DIR` and `TORCHINDUCTOR_CACHE_DIR`."},
      {Cause("disk-full"),
       "no-space",
       {"No space left on device", "PytorchStreamWriter failed writing", "unexpected pos ... vs",
        "basic_ios::clear: iostream error", "Not enough free disk space"},
       "A file could not be written, because its disk is full.",
       "Free disk space, or write elsewhere: keep fewer checkpoints, and move `TMPDIR` or "
       "`HF_HOME`. Delete the file that was being written, which is incomplete.",
       kLikely,
       check_disks},
  };
}

}  // namespace gpushim::rules
