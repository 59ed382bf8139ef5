// Weights and data that cannot be fetched or read.
#include "tools/diagnosis/messages/known_message.h"

namespace gpushim::rules {
namespace {

// Those that the shim looked at for this exception, here or in the worker that passed it on.
std::vector<HostFact> files_at_hand(const Match& match) {
  const uint64_t since = saturating_sub(match.exception.time, kOneSecond);
  for (const Member& each : match.facts.job.members()) {
    const std::vector<Caught>& caught = each.process.caught;
    if (each.parent != &match.facts.process || caught.empty() ||
        !match.facts.exceptions.passes_on(caught.back().latest[0]))
      continue;
    return each.process.evidence.host.all(
        fact::kFile,
        saturating_sub(caught.back().first.empty() ? since : caught.back().first[0].time,
                       kOneSecond));
  }
  return match.host.all(fact::kFile, since);
}

struct Form {
  std::string_view id;
  const char* what;
  const char* fix;
};

constexpr const char* kFetchAgain =
    "Delete the file, and download or copy it again. If a job wrote it, use the previous "
    "checkpoint.";
constexpr Form kBrokenForms[] = {
    {"git-lfs", "is a Git LFS pointer, not the real file",
     "Run `git lfs install && git lfs pull` in that repository, or fetch it with `hf download`."},
    {"html", "is a web page that was saved in place of the file",
     "Download the file from its direct link, logging in first if the site requires it."},
    {"empty", "is empty", kFetchAgain},
    {"cut-zip", "is truncated: the download or save did not finish", kFetchAgain},
};

bool blame_broken_file(const Match& match, Verdict& verdict) {
  for (const HostFact& file : files_at_hand(match)) {
    const Form* form = std::ranges::find(kBrokenForms, file.text, &Form::id);
    if (form == std::end(kBrokenForms)) continue;
    verdict.confidence = kCertain;
    verdict.kind = "damaged";
    verdict.summary = fmt::format("{} ({}) {}.", file.subject, bytes_text(file.number), form->what);
    verdict.advise("{}", form->fix);
    return true;
  }
  return false;
}

bool check_file(const Match& match, Verdict& verdict) {
  const std::vector<HostFact> files = files_at_hand(match);
  if (blame_broken_file(match, verdict) || files.size() != 1) return true;
  const HostFact& file = files[0];
  verdict.because("The code that failed was using {}, a file of {}.", file.subject,
                  bytes_text(file.number));
  const bool wants_safetensors = match.exception.says("deserializing header");
  const bool is_other_format =
      wants_safetensors ? file.text == "zip" || file.text == "pickle" || file.text == "gguf"
                        : file.text == "safetensors" || file.text == "gguf";
  if (is_other_format) {
    verdict.summary =
        fmt::format("{} is in {} format, but was loaded as a different format.", file.subject,
                    file.text == "zip" || file.text == "pickle" ? "PyTorch's" : "the " + file.text);
    verdict.advise(
        "Load it with the function for its real format, and give it the matching file extension.");
  }
  return true;
}

// The same words come for any file that is not a pickle at all.
bool check_weights_only(const Match& match, Verdict& verdict) {
  if (blame_broken_file(match, verdict)) return true;
  if (!match.exception.says("Unsupported operand")) {
    cite_packages(match.facts, {"torch"}, verdict);
    return true;
  }
  verdict.confidence = kLikely;
  verdict.kind = "damaged";
  verdict.summary =
      "The file is not a checkpoint that torch.load can read, so weights_only=False is unlikely to "
      "help.";
  check_file(match, verdict);
  if (verdict.advice.empty()) verdict.advise("{}", kFetchAgain);
  return true;
}

bool was_raised_by_loader(const PythonException& exception) {
  const std::vector<Frame> frames = exception.stack.python_frames();
  const auto is_loader = [](const Frame& frame) {
    return std::ranges::any_of(std::array{"serialization.py", "safetensors", "PIL", "zipfile",
                                          "npyio", "h5py", "sentencepiece", "onnx", "gguf"},
                               [&](const char* name) { return contains(frame.file, name); });
  };
  const auto is_saving = [](const Frame& frame) {
    return contains(frame.function, "save") || contains(frame.function, "write");
  };
  return !frames.empty() && is_loader(frames[0]) && std::ranges::none_of(frames, is_saving);
}

// Each release of each loader has other words for a broken file, and some have only "Invalid
// argument".
const Rule kRule([](const Case& facts) -> Proposal {
  if (!facts.symptom.gave_up() || std::ranges::none_of(facts.exceptions, was_raised_by_loader) ||
      by_known_message(facts))
    return {};
  const KnownMessage& row = known_message(Cause("bad-file"), "damaged");
  for (const PythonException& exception : facts.exceptions) {
    Verdict verdict(row.cause, kCertain, "");
    verdict.because("Python said: {}", exception.headline());
    if (was_raised_by_loader(exception) && blame_broken_file({facts, row, exception}, verdict))
      return verdict;
  }
  return {};
});

bool check_offline(const Match& match, Verdict& verdict) {
  for (const char* name : {"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"}) {
    const std::string value = match.facts.process.variable(name);
    if (!value.empty() && value != "0")
      verdict.because("{}={} turns off all downloads.", name, value);
  }
  if (!match.facts.process.variable("SLURM_JOB_ID").empty())
    verdict.advise(
        "Download the model on the login node with `hf download`, into the same HF_HOME. Compute "
        "nodes often have no internet access.");
  return true;
}

}  // namespace

KnownMessages file_messages() {
  return {
      {Cause("bad-file"),
       "weights-only",
       {"Weights only load failed"},
       "Since PyTorch 2.6, `torch.load` accepts only tensors by default, and this checkpoint holds "
       "other objects.",
       "If you trust the file, pass `weights_only=False`, or allow its classes with "
       "`torch.serialization.add_safe_globals`. If a package calls `torch.load`, upgrade it.",
       kCertain,
       check_weights_only},
      {Cause("bad-file"),
       "damaged",
       {"Error while deserializing header", "PytorchStreamReader failed",
        "UnpicklingError ... invalid load key", "pickle data was truncated",
        "EOFError: Ran out of input", "BadZipFile", "Protobuf parsing failed",
        "unexpected EOF, expected ... more bytes", "Unable to ... open file ... truncated file",
        "file signature not found", "Invalid magic number; corrupt file"},
       "A checkpoint or data file is truncated, corrupt or in the wrong format (such as a Git LFS "
       "pointer).",
       "Download or copy the file again. If a job died while writing it, use the previous "
       "checkpoint.",
       kLikely,
       check_file},
      {Cause("bad-file"),
       "image",
       {"image file is truncated", "cannot identify image file"},
       "An image file is corrupt or truncated.",
       "Replace or remove that file, and check the rest with `Image.open(path).load()`. If the "
       "data was copied, copy it again.",
       kCertain,
       check_file},
      {Cause("bad-file"),
       "tensorrt-engine",
       {"Version tag does not match", "engine plan file is not compatible",
        "engine plan file is generated on an incompatible device",
        "'NoneType' object has no attribute 'create_execution_context'"},
       "The TensorRT engine could not be loaded. Engines work only with the TensorRT version and "
       "GPU type that built them.",
       "Delete the engine file, and build it again on this machine.",
       kLikely},
      {Cause("download-failed"),
       "access",
       {"GatedRepoError", "trying to access a gated repo", "Cannot access gated repo"},
       "The model is gated, and the job has no Hugging Face token with access to it.",
       "Accept the terms on the model's page, then run `hf auth login`, or pass `HF_TOKEN` into "
       "the job or container."},
      {Cause("download-failed"),
       "name",
       {"is not a local folder and is not a valid model identifier", "RepositoryNotFoundError",
        "Repo id must be in the form", "Incorrect path_or_model_id"},
       "The model was not found, either as a local folder or on the Hugging Face Hub.",
       "Check the model's name, or that its path exists where the job runs. For a private model, "
       "set `HF_TOKEN`.",
       kLikely},
      {Cause("download-failed"),
       "offline",
       {"couldn't connect to ... to load", "LocalEntryNotFoundError", "OfflineModeIsEnabled",
        "huggingface.co ... Max retries exceeded"},
       "The model is not in the cache, and the job cannot reach the Hugging Face Hub.",
       "Download the model on a machine with internet, into the same `HF_HOME`, or set "
       "`HTTPS_PROXY` or `HF_ENDPOINT`.",
       kLikely,
       check_offline},
  };
}

}  // namespace gpushim::rules
