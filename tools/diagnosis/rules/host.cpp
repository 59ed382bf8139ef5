#include "tools/diagnosis/rules/host.h"

#include <set>

#include "tools/base/cmd.h"
#include "tools/symbols/source.h"

namespace gpushim::rules {
namespace {

bool is_under(const Case& facts, const char* job_variable) {
  return !surveyed(facts).variable(job_variable).empty();
}

std::string container_of(const Case& facts) { return host_of(facts).text(fact::kContainer); }

bool sets_visible_devices(const std::string& line) {
  const size_t name = line.find("CUDA_VISIBLE_DEVICES");
  if (name == line.npos || line.find('#') < name) return false;
  const size_t sign = line.find('=', name);
  return contains(line, "setdefault") || contains(line, "putenv") || contains(line, "setenv") ||
         (sign != line.npos && line.find(']', name) < sign && line[sign + 1] != '=');
}

// The shim does not watch the environment, so the program's own files are searched.
std::set<std::string> lines_that_set_it(const Case& facts) {
  const Process& process = facts.process;
  std::set<std::string> files;
  std::set<std::string> places;
  for (const Stack& stack : {facts.symptom.stack, facts.evidence.first_init.value_or(Stack{})}) {
    for (Frame frame : user_frames(stack)) {
      if (!files.insert(frame.file).second) continue;
      const Strings numbers =
          search_source({"lines that choose GPUs"}, frame, process.directory, process.began_unix_ns,
                        [](const Strings& lines) {
                          Strings found;
                          for (size_t index = 0; index < lines.size(); ++index) {
                            if (sets_visible_devices(lines[index]))
                              found.push_back(std::to_string(index + 1));
                          }
                          return found;
                        });
      frame.function.clear();
      for (size_t index = 0; index < numbers.size(); ++index) {
        frame.line = number_at(numbers, index);
        places.insert(place_text(frame, process.directory));
      }
    }
  }
  return places;
}

}  // namespace

const Process& surveyed(const Case& facts) {
  const auto has_looked = [](const Process* each) {
    return each != nullptr && each->evidence.host.find(fact::kInterfaces) != nullptr;
  };
  if (has_looked(&facts.process)) return facts.process;
  if (has_looked(facts.member.parent)) return *facts.member.parent;
  for (const Member& each : facts.job.members()) {
    if (each.process.host == facts.process.host &&
        each.process.parent_pid == facts.process.parent_pid && has_looked(&each.process)) {
      return each.process;
    }
  }
  return facts.process;
}

// The executable's own path has had its links followed, out of any virtual environment.
std::string pip_command(const Case& facts, const std::vector<std::string>& arguments) {
  const Process& process = facts.process;
  const auto& own = process.parent_arguments.empty() ? process.arguments : process.parent_arguments;
  const bool is_python = !own.empty() && base_name(own[0]).starts_with("python");
  std::vector<std::string> words = {is_python ? own[0] : "python", "-m", "pip"};
  words.insert(words.end(), arguments.begin(), arguments.end());
  for (std::string& word : words) word = process.ran_on_windows ? cmd_word(word) : shell_word(word);
  return joined(words, " ");
}

void cite_packages(const Case& facts, std::initializer_list<std::string_view> names,
                   Verdict& verdict) {
  std::vector<std::string> found;
  for (const std::string_view name : names) {
    const std::string version = host_of(facts).text(fact::kPackage, name);
    if (!version.empty()) found.push_back(replaced(name, '_', "-") + ' ' + version);
  }
  if (!found.empty()) verdict.because("Installed: {}.", joined(found, ", "));
}

std::optional<std::string> visible_devices(const Case& facts) {
  const auto& inherited = facts.process.environment;
  if (facts.evidence.visible_devices || !inherited.contains("CUDA_VISIBLE_DEVICES"))
    return facts.evidence.visible_devices;
  return inherited.at("CUDA_VISIBLE_DEVICES");
}

std::string setter_of_visible_devices(const Case& facts) {
  const Process& process = facts.process;
  if (facts.evidence.has_set_visible_devices) {
    const std::set<std::string> places = lines_that_set_it(facts);
    if (places.size() == 1) return *places.begin();
    return process.title.starts_with("ray::") ? "Ray" : "the program itself";
  }
  const Process* parent = facts.member.parent;
  if (parent != nullptr && parent->variable("CUDA_VISIBLE_DEVICES") != visible_devices(facts))
    return fmt::format("its parent, {} (pid {}),", parent->name(), parent->pid);
  // Slurm numbers the GPUs that it gave from 0 in a cgroup, and by the host's numbers otherwise.
  for (const char* name : {"SLURM_STEP_GPUS", "SLURM_JOB_GPUS"}) {
    if (!process.variable(name).empty() && process.variable(name) == visible_devices(facts))
      return "Slurm";
  }
  return {};
}

// Traces from before the survey did not record these variables.
bool has_no_gpu_from_slurm(const Case& facts) {
  return is_under(facts, "SLURM_JOB_ID") && host_of(facts).find(fact::kInterfaces) != nullptr &&
         !is_under(facts, "SLURM_JOB_GPUS") && !is_under(facts, "SLURM_STEP_GPUS") &&
         !is_under(facts, "SLURM_GPUS_ON_NODE");
}

bool advise_asking_for_gpu(const Case& facts, Verdict& verdict) {
  const std::string container = container_of(facts);
  if (has_no_gpu_from_slurm(facts)) {
    verdict.because(
        "Slurm gave job {} no GPU on this node: it set neither SLURM_JOB_GPUS nor "
        "SLURM_GPUS_ON_NODE.",
        surveyed(facts).variable("SLURM_JOB_ID"));
    verdict.advise(
        "Request a GPU, on a partition that has them: `#SBATCH --gpus=1`, or `--gres=gpu:1`. Those "
        "lines must come before the script's first command.");
  } else if (container == "apptainer") {
    verdict.advise(
        "Start the Apptainer or Singularity container with `--nv`, which gives it the GPUs.");
  } else if (container == "kubernetes") {
    verdict.advise(
        "Request a GPU for the Kubernetes pod: give its container `resources.limits: "
        "{{nvidia.com/gpu: 1}}`, and `runtimeClassName: nvidia` where that is not the default.");
  } else if (container == "podman") {
    verdict.advise("Start the Podman container with `--device nvidia.com/gpu=all`.");
  } else if (container == "docker") {
    verdict.advise(
        "Start the Docker container with `--gpus all`, or in Compose `gpus: all`. The host needs "
        "the driver and the NVIDIA Container Toolkit.");
  } else {
    return false;
  }
  return true;
}

void cite_host_memory(const Case& facts, Verdict& verdict) {
  const HostFacts& host = host_of(facts);
  const std::optional<uint64_t> limit = host.number(fact::kMemoryLimit);
  const std::optional<uint64_t> total = host.number(fact::kHostBytes);
  if (limit && (!total || limit < total)) {
    const std::optional<uint64_t> peak = host.number(fact::kMemoryPeak);
    verdict.because("The job's memory limit (cgroup) is {} of CPU RAM{}.", bytes_text(*limit),
                    peak ? ", and its use peaked at " + bytes_text(*peak) : "");
  } else if (total) {
    verdict.because("The host has {} of RAM, and the job has no lower limit.", bytes_text(*total));
  }
}

void advise_more_host_memory(const Case& facts, Verdict& verdict) {
  const std::string container = container_of(facts);
  const bool is_limited = host_of(facts).number(fact::kMemoryLimit).has_value();
  verdict.advise("{}", is_under(facts, "SLURM_JOB_ID")
                           ? "Ask Slurm for more memory, with `--mem` or `--mem-per-cpu`."
                       : is_under(facts, "PBS_JOBID") ? "Ask PBS for more memory, with `-l mem=`."
                       : is_under(facts, "LSB_JOBID")
                           ? "Ask LSF for more memory, with `-M` and `-R rusage[mem=]`."
                       : is_limited && container == "kubernetes"
                           ? "Raise the container's `resources.limits.memory`."
                       : is_limited && !container.empty() ? "Raise the container's `--memory`."
                       : is_under(facts, "WSL_DISTRO_NAME")
                           ? "Raise `memory` in `.wslconfig`: WSL gets half of the RAM."
                       : is_limited ? "Raise the job's memory limit (its cgroup's memory.max)."
                                    : "Add RAM or swap to the host.");
  verdict.advise(
      "Or use less RAM: use fewer DataLoader workers, turn off CPU offloading, and avoid loading a "
      "copy of the model or the data in each process.");
}

void advise_larger_shm(const Case& facts, Verdict& verdict) {
  const std::string container = container_of(facts);
  if (container == "kubernetes") {
    verdict.advise(
        "Mount an emptyDir with `medium: Memory` at /dev/shm in the pod. The node's own size does "
        "not count.");
  } else if (container == "docker" || container == "podman") {
    verdict.advise(
        "Start the container with `{} run --shm-size=8g` or `--ipc=host`; in Compose, `shm_size: "
        "8gb`.",
        container);
  } else {
    verdict.advise(
        "Enlarge /dev/shm: `docker run --shm-size=8g`; in Kubernetes, an emptyDir with `medium: "
        "Memory` mounted there; on a host, `sudo mount -o remount,size=8G /dev/shm`.");
  }
}

void advise_raising_limit(const Case& facts, char letter, const char* name,
                          const std::string& value, Verdict& verdict) {
  const std::string container = container_of(facts);
  if (container == "docker" || container == "podman") {
    return verdict.advise("Start the container with `--ulimit {}={}`.", name,
                          value == "unlimited" ? "-1" : value);
  }
  verdict.suggest(is_under(facts, "SLURM_JOB_ID")
                      ? "Raise the limit in the batch script, before srun:"
                      : "Raise the limit in the shell that starts the job:",
                  fmt::format("ulimit -{} {}", letter, value));
}

}  // namespace gpushim::rules
