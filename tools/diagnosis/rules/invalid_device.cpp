#include <charconv>

#include "tools/diagnosis/rules/host.h"
#include "tools/diagnosis/rules/installation.h"
#include "tools/symbols/source.h"

namespace gpushim::rules {
namespace {

// The runtime and the frameworks check an ordinal themselves, so usually no call to the driver
// fails.
constexpr std::array kMessages = {
    "invalid device ordinal",
    "invalid device id",
    "cudaErrorInvalidDevice",
    "device >= 0 && device < num_gpus",
    "device_id ... is out of range",
    "you requested gpu ... but your machine only has",
    "deserialize object on CUDA device ... torch.cuda.device_count() is"};

std::optional<uint64_t> leading_number(std::string_view text) {
  uint64_t number = 0;
  const bool has_one =
      std::from_chars(text.data(), text.data() + text.size(), number).ec == std::errc{};
  return has_one ? std::optional(number) : std::nullopt;
}

struct Request {
  uint64_t ordinal;
  // The variable that it may have come from. Empty if it is known for sure.
  std::string variable{};
};

// Only a number that is out of range can be the one.
std::optional<Request> find_request(const Case& facts, const PythonException* said,
                                    uint64_t count) {
  if (facts.symptom.code() != 0) {
    if (const auto asked = facts.evidence.host.number(fact::kAskedDevice)) return Request{*asked};
  }
  if (said != nullptr) {
    for (const char* lead : {"on CUDA device", "device=", "device_id cuda:"}) {
      if (const auto number = leading_number(said->word_after(lead)); number >= count)
        return Request{*number};
    }
  }
  const Process& process = facts.process;
  const std::string line = source_line(user_frame(facts.symptom.stack).value_or(Frame{}),
                                       process.directory, process.began_unix_ns);
  for (const std::string_view lead :
       {"cuda:", "set_device(", "cuda(", "Device(", "device=", "device("}) {
    const size_t at = line.find(lead);
    const auto number =
        at != line.npos ? leading_number(line.substr(at + lead.size())) : std::nullopt;
    if (number >= count) return Request{*number};
  }
  for (const char* name :
       {"LOCAL_RANK", "SLURM_LOCALID", "OMPI_COMM_WORLD_LOCAL_RANK", "RANK", "SLURM_PROCID"}) {
    if (const auto number = leading_number(process.variable(name)); number >= count)
      return Request{*number, name};
  }
  return std::nullopt;
}

std::optional<uint64_t> count_gpus(const Case& facts, const PythonException* said) {
  if (!facts.evidence.gpus.empty()) return facts.evidence.gpus.size();
  return said != nullptr ? leading_number(said->word_after("device_count() is")) : std::nullopt;
}

void advise(const Case& facts, const std::optional<Request>& request, uint64_t count,
            Verdict& verdict) {
  const std::string variable = request ? request->variable : "";
  const std::vector<std::string> visible = split(visible_devices(facts).value_or(""), ',');
  const auto place =
      std::ranges::find(visible, request ? std::to_string(request->ordinal) : "none");
  if (!variable.empty()) {
    verdict.kind = "local-rank";
    if (!contains(variable, "LOCAL")) {
      verdict.advise(
          "Choose the GPU by the local rank (LOCAL_RANK or SLURM_LOCALID), not by {}, which counts "
          "across all nodes.",
          variable);
    } else if (variable == "SLURM_LOCALID" && count == 1) {
      verdict.advise(
          "If Slurm gives each task its own GPU (`--gpus-per-task`, `--gpu-bind`), use GPU 0 in "
          "every task. Or set `--gpus-per-node` to the number of tasks on a node, so that every "
          "task sees them all.");
    } else {
      verdict.advise(
          "Start at most {} on this node, as with `--nproc-per-node={}`, or give the job more "
          "GPUs.",
          counted(count, "process", "processes"), count);
    }
  } else if (place != visible.end() && static_cast<uint64_t>(place - visible.begin()) < count) {
    verdict.kind = "renumbered";
    verdict.advise(
        "Use cuda:{1}. CUDA_VISIBLE_DEVICES renumbers GPUs from 0, so the host's GPU {0} is "
        "cuda:{1} in this process.",
        *place, place - visible.begin());
  } else {
    verdict.advise("Use only {}, in the program or its configuration, or give the job more GPUs.",
                   count == 1 ? "GPU 0" : fmt::format("GPUs 0 to {}", count - 1));
  }
}

const Rule kRule([](const Case& facts) -> Proposal {
  const auto found = std::ranges::find_if(facts.exceptions, [](const PythonException& each) {
    // NCCL gives the same words for GPUs that it cannot map, whatever their numbers.
    return !each.holds_data() && !each.says("nccl*") &&
           std::ranges::any_of(kMessages, [&](const char* message) { return each.says(message); });
  });
  const PythonException* said = found != facts.exceptions.end() ? &*found : nullptr;
  const int32_t code = facts.symptom.code();
  const bool has_failed = code == kInvalidDevice && facts.symptom.driver_error->call != "cuInit";
  if (!facts.symptom.gave_up() || (!has_failed && (code != 0 || said == nullptr))) return {};

  const std::optional<uint64_t> count = count_gpus(facts, said);
  const std::optional<Request> request = count ? find_request(facts, said, *count) : std::nullopt;
  if (count == 0 || (has_failed && (!request || request->ordinal < count))) return {};
  Verdict verdict(Cause("invalid-device"),
                  request && request->variable.empty() ? kCertain : kLikely,
                  "The program asked for a GPU index that does not exist in this process.");
  if (count) {
    verdict.summary = fmt::format(
        "This process sees {}, but asked for {}.",
        *count == 1 ? "one GPU, number 0"
                    : fmt::format("{} GPUs, numbered 0 to {}", *count, *count - 1),
        !request ? "a higher number"
                 : fmt::format(
                       "number {}{}", request->ordinal,
                       request->variable.empty() ? "" : ", the value of its " + request->variable));
  }
  cite_error(facts, verdict);
  if (const std::optional<std::string> visible = visible_devices(facts)) {
    const std::string setter = setter_of_visible_devices(facts);
    verdict.because(
        "{} CUDA_VISIBLE_DEVICES={}.",
        setter.empty() ? "It was started with" : "Before CUDA started, " + setter + " set",
        shell_word(*visible));
  }
  if (count == 1 &&
      std::ranges::any_of(facts.evidence.gpus, [](auto& it) { return contains(it.name, "MIG"); }))
    verdict.because(
        "The GPU is a MIG instance, and a process can use only one, however many it is given.");
  if (said != nullptr && said->says("deserialize")) {
    verdict.kind = "checkpoint";
    verdict.because(
        "The checkpoint was saved from that GPU, and torch.load puts each tensor back where it "
        "was.");
    verdict.advise("Pass map_location=\"cpu\" to torch.load.");
  } else if (count) {
    advise(facts, request, *count, verdict);
  } else {
    verdict.suggest("The visible GPUs are numbered from 0. See how many there are:",
                    "nvidia-smi -L");
  }
  return verdict;
});

}  // namespace
}  // namespace gpushim::rules
