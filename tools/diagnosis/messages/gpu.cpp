// What this GPU cannot do, and what an inference engine cannot fit in it.
#include "tools/diagnosis/messages/known_message.h"
#include "tools/diagnosis/rules/installation.h"

#include <cmath>
#include <set>

namespace gpushim::rules {
namespace {

bool cite_gpu(const Match& match, Verdict& verdict) {
  const Gpu* gpu = match.gpu();
  if (gpu == nullptr) return true;
  const Architecture* known = find_architecture(gpu->capability);
  verdict.because("The {} has compute capability {}{}.", gpu->name, gpu->capability.text(),
                  known != nullptr ? fmt::format(" ({})", known->name) : "");
  return true;
}

// On a newer GPU the same words come from a build that does not know it.
template <uint32_t Major, uint32_t Minor>
bool check_is_older(const Match& match, Verdict& verdict) {
  cite_gpu(match, verdict);
  const bool has_older = std::ranges::any_of(match.facts.evidence.gpus, [](const Gpu& gpu) {
    return gpu.capability < Version{Major, Minor};
  });
  if (match.gpu() == nullptr || has_older) return true;
  verdict.confidence = kLikely;
  verdict.summary =
      "A package rejected this GPU as too old, but the GPU is new enough: the package's build does "
      "not recognize it.";
  verdict.advise(
      "Upgrade the package that raised the error, to a build that supports this GPU's "
      "architecture.");
  return true;
}

bool check_shared_memory(const Match& match, Verdict& verdict) {
  const auto needed = match.exception.number_after("Required:");
  const auto limit = match.exception.number_after("Hardware limit:");
  if (needed && limit) {
    verdict.summary = fmt::format(
        "A Triton kernel needs {} of on-chip shared memory per block, but this GPU allows only {}.",
        bytes_text(static_cast<uint64_t>(*needed)), bytes_text(static_cast<uint64_t>(*limit)));
  }
  return cite_gpu(match, verdict);
}

bool check_context_length(const Match& match, Verdict& verdict) {
  std::optional<double> fits = match.exception.number_after("stored in KV cache");
  if (!fits) fits = match.exception.number_after("estimated maximum model length is");
  if (fits >= 1) {
    verdict.advise(
        "Pass `--max-model-len {:.0f}` or less. For longer contexts, raise "
        "`--gpu-memory-utilization`, use `--kv-cache-dtype fp8`, or spread the model with "
        "`--tensor-parallel-size`.",
        *fits);
  }
  return true;
}

bool check_free_share(const Match& match, Verdict& verdict) {
  // "(3.5/23.6 GiB) on startup".
  const std::string& message = match.exception.message;
  const PythonException figures = {
      "", message.substr(std::min(message.find("Free memory on device"), message.size())), {}};
  const std::optional<double> free = figures.number_after("(");
  const std::optional<double> total = figures.number_after("/");
  if (!free || !total || *free >= *total) return true;
  verdict.because(
      "Other processes, or models that this one loaded earlier, held {:.1f} GiB of the GPU's "
      "{:.1f} GiB.",
      *total - *free, *total);
  verdict.suggest(
      "Find the processes that are using the GPU, and stop any left over from an earlier run:",
      "nvidia-smi");
  const double share = std::floor(*free / *total * 100 - 1) / 100;
  if (share > 0)
    verdict.advise("Or pass `--gpu-memory-utilization {:.2f}`, if the model fits in that.", share);
  return true;
}

bool check_parallel_size(const Match& match, Verdict& verdict) {
  if (!match.facts.evidence.gpus.empty())
    verdict.because("The process sees {}.", counted(match.facts.evidence.gpus.size(), "GPU"));
  if (const auto visible = visible_devices(match.facts))
    verdict.because("CUDA_VISIBLE_DEVICES is {}.", shell_word(*visible));
  return true;
}

bool check_no_call_failed(const Match& match, Verdict& /*verdict*/) {
  return match.facts.symptom.code() == 0;
}

// If a handle failed, or a part of cuDNN did not load, those rules know more.
bool check_dnn_refused(const Match& match, Verdict& verdict) {
  const Evidence& evidence = match.facts.evidence;
  const LibraryFamily* cudnn = common::family_of_symbol("cudnnCreate");
  const auto is_missing = [&](const Load& load) {
    return load.failed() && !load.was_replaced && common::library_family(load.name) == cudnn;
  };
  if (match.facts.symptom.error != nullptr || std::ranges::any_of(evidence.loads, is_missing) ||
      std::ranges::count(evidence.handles, "cudnnCreate", &Handle::call) != 0) {
    return false;
  }
  cite_libraries(match.facts, cudnn, verdict);
  cite_packages(match.facts, {"jaxlib", "tensorflow", "torch"}, verdict);
  return true;
}

// An xformers that has no kernels at all has a row of its own.
bool check_attention(const Match& match, Verdict& verdict) {
  return known_message(Cause("package-mismatch"), "xformers").said_by(match.exception).empty() &&
         cite_gpu(match, verdict);
}

bool check_no_engine(const Match& match, Verdict& verdict) {
  const std::vector<Error>& errors = match.facts.process.errors;
  const bool lacked_memory = std::ranges::any_of(errors, [&](const Error& each) {
    return each.code == kOutOfMemory && match.facts.ending.came_soon_after(each.record.time);
  });
  if (lacked_memory) {
    verdict.cause = Cause::kOutOfMemory;
    verdict.kind = {};
    verdict.summary =
        "The GPU ran out of memory: cuDNN could not allocate the workspace for a convolution.";
    verdict.advise("Use a smaller batch, or free some GPU memory.");
    return true;
  }
  verdict.rule_out("Not out of GPU memory, which gives the same message: no allocation failed.");
  const LibraryFamily* cudnn = common::family_of_symbol("cudnnCreate");
  cite_libraries(match.facts, cudnn, verdict);
  std::set<std::string_view> folders;
  for (const Library& library : match.facts.evidence.libraries) {
    if (library.family == cudnn) folders.insert(folder_of(library.real_path));
  }
  if (folders.size() < 2) return cite_gpu(match, verdict);
  verdict.summary =
      "cuDNN found no kernel for an operation, because two copies of cuDNN were loaded together.";
  verdict.advise(
      "Keep only the cuDNN that came with the framework: remove the system's `libcudnn` package, "
      "or take its folder off LD_LIBRARY_PATH.");
  return true;
}

bool check_old_driver(const Match& match, Verdict& verdict) {
  // With no driver at all, the runtime has the same words.
  const std::optional<double> version = match.exception.number_after("found version");
  if (!(version > 0 && version < UINT32_MAX) || match.facts.evidence.missing_driver() != nullptr)
    return false;
  const std::string wanted = match.host.text(fact::kTorchCuda);
  verdict.summary = fmt::format(
      "The NVIDIA driver is too old: it supports CUDA up to {}, but PyTorch was built for {}.",
      cuda_version(static_cast<uint32_t>(*version)).text(),
      wanted.empty() ? "a later version" : wanted);
  return true;
}

}  // namespace

KnownMessages gpu_messages() {
  return {
      {Cause("no-device"),
       "container-toolkit",
       {"could not select device driver ... gpu", "unknown or invalid runtime name: nvidia",
        "unresolvable CDI devices"},
       "Docker cannot pass a GPU to a container, because the host lacks the NVIDIA Container "
       "Toolkit.",
       "Install `nvidia-container-toolkit` on the host, run `sudo nvidia-ctk runtime configure "
       "--runtime=docker`, and restart Docker."},
      {Cause("no-device"),
       "lost-by-container",
       {"Failed to initialize NVML: Unknown Error", "NVMLError_Unknown"},
       "A running container lost access to its GPUs, usually after `systemctl daemon-reload` on "
       "the host.",
       "Restart the container. To prevent this, start it with `--device nvidia.com/gpu=all`, or "
       "`--device` for each `/dev/nvidia*` file.",
       kLikely,
       check_no_call_failed},
      {Cause("driver-mismatch"),
       "upgraded",
       {"Driver/library version mismatch", "NVMLError_LibRmVersionMismatch",
        "NVML/RM version mismatch"},
       "The NVIDIA driver's libraries and its loaded kernel module are different versions, usually "
       "after an upgrade.",
       "Reboot. In a container, remove any driver libraries installed in the image.",
       kLikely,
       check_no_call_failed},
      {Cause("driver-too-old"),
       "pytorch",
       {"NVIDIA driver on your system is too old"},
       "PyTorch was built for a newer CUDA than the driver supports.",
       "Upgrade the driver, on the host if this is a container, or use a PyTorch build for the "
       "CUDA version that `nvidia-smi` shows.",
       kLikely,
       check_old_driver},
      {Cause("library-mixed"),
       "dnn-refused",
       {"DNN library initialization failed", "Failed to get convolution algorithm"},
       "The framework could not initialize cuDNN, usually because the cuDNN it found is older than "
       "it was built for.",
       "Install `jax[cuda12]` or `tensorflow[and-cuda]` in a fresh environment without PyTorch, "
       "and unset `LD_LIBRARY_PATH`. The log line `Loaded runtime CuDNN library` shows both "
       "versions.",
       kLikely,
       check_dnn_refused},
      {Cause("cuda-error"),
       "no-engine",
       {"was unable to find an engine to execute this computation",
        "Unable to find a valid cuDNN algorithm", "No execution plans support the graph"},
       "cuDNN found no kernel for an operation: it is not the cuDNN that came with PyTorch, or "
       "this GPU lacks the dtype.",
       "Unset `LD_LIBRARY_PATH`. On GPUs older than Ampere, use float16, not bfloat16. "
       "`torch.backends.cudnn.enabled = False` avoids cuDNN.",
       kLikely,
       check_no_engine},
      {Cause("launch-config"),
       "refused-by-runtime",
       {"invalid configuration argument", "cudaErrorInvalidConfiguration"},
       "CUDA refused to launch a kernel, because a dimension of its grid or block was 0 or too "
       "large.",
       "Check that line for an empty tensor, or a batch size above 65,535. Skip the empty input, "
       "or split the batch.",
       kLikely,
       check_no_call_failed},
      {Cause("gpu-unsupported"),
       "flash-attention",
       {"FlashAttention only supports Ampere"},
       "This GPU is too old for FlashAttention 2, which needs Ampere (A100, RTX 30) or newer.",
       "Use PyTorch's own attention: in transformers, `attn_implementation=\"sdpa\"`. Or uninstall "
       "`flash-attn`, or move to a newer GPU.",
       kCertain,
       check_is_older<8, 0>},
      {Cause("gpu-unsupported"),
       "bfloat16",
       {"Bfloat16 is only supported on GPUs with compute capability", "does not support bfloat16",
        "doesn't support bf16/gpu", "Feature '.bf16' requires", "tf32 requires Ampere"},
       "This GPU is too old for bfloat16 and TF32, which need compute capability 8.0 (Ampere) or "
       "later.",
       "Use float16: `--dtype half` for vLLM, or `fp16=True` with `bf16` and `tf32` off for a "
       "trainer.",
       kCertain,
       check_is_older<8, 0>},
      {Cause("gpu-unsupported"),
       "fp8",
       {"fp8e4nv ... not supported",
        "_scaled_mm is only supported on CUDA devices with compute capability",
        "required for FP8 execution"},
       "This GPU is too old for FP8, which needs compute capability 8.9 (Ada) or later.",
       "Use the model's 16-bit weights or another quantization, such as AWQ or GPTQ, or turn off "
       "`torch.compile`.",
       kCertain,
       check_is_older<8, 9>},
      {Cause("gpu-unsupported"),
       "too-old",
       {"is not supported for the current GPU ... Minimum capability",
        "too old to be supported by the triton GPU compiler",
        "requires device with capability ... too old", "only supports sm75 and above"},
       "This GPU is too old for a feature that the job uses.",
       "Turn off the quantization, attention backend or compilation that the error names, or use a "
       "newer GPU.",
       kCertain,
       cite_gpu},
      {Cause("gpu-unsupported"),
       "attention",
       {"No operator found for ... memory_efficient_attention*",
        "No available kernel. Aborting execution"},
       "No fused attention kernel supports this combination of GPU, dtype and head size.",
       "Use float16, or bfloat16 on Ampere and newer. Or turn xformers off, and let PyTorch choose "
       "its own attention.",
       kLikely,
       check_attention},
      {Cause("gpu-unsupported"),
       "shared-memory",
       {"out of resource: shared memory"},
       "A Triton kernel needs more on-chip shared memory per block than this GPU allows.",
       "Lower the kernel's `num_stages` or block sizes, use a 16-bit dtype, or choose another "
       "attention backend.",
       kCertain,
       check_shared_memory},
      {Cause("engine-memory"),
       "context-length",
       {"max seq len ... KV cache"},
       "After loading the weights, vLLM has too little GPU memory for a KV cache of the model's "
       "maximum length.",
       "Lower `--max-model-len`, raise `--gpu-memory-utilization`, or use more GPUs.",
       kCertain,
       check_context_length},
      {Cause("engine-memory"),
       "no-cache-room",
       {"No available memory for the cache blocks", "Not enough memory ... mem-fraction-static",
        "Not enough memory ... mem_fraction_static"},
       "The model's weights and activations fill the inference engine's share of GPU memory, "
       "leaving none for the KV cache.",
       "Raise `--gpu-memory-utilization` (vLLM) or `--mem-fraction-static` (SGLang), lower "
       "`--max-num-seqs` and `--max-model-len`, or use a quantized model or more GPUs."},
      {Cause("engine-memory"),
       "share-taken",
       {"Free memory on device ... less than desired GPU memory utilization"},
       "Less GPU memory is free than vLLM's `--gpu-memory-utilization` asks for.",
       "Stop other processes on the GPU, or lower `--gpu-memory-utilization`.",
       kCertain,
       check_free_share},
      {Cause("engine-memory"),
       "changed-meanwhile",
       {"Error in memory profiling", "memory capacity is unbalanced"},
       "Another process used the GPU while the inference engine was measuring free memory.",
       "Start servers that share a GPU one at a time, and stop any left from earlier runs.",
       kLikely},
      {Cause("engine-memory"),
       "offloaded",
       {"Some modules are dispatched on the CPU or the disk",
        "trying to offload the whole model to the disk"},
       "The model does not fit in free GPU memory, so `device_map=\"auto\"` tried to offload it to "
       "CPU or disk.",
       "Free GPU memory (restart a notebook that already loaded a model), or use a smaller model, "
       "4-bit weights or more GPUs.",
       kLikely},
      {Cause("invalid-device"),
       "too-few-gpus",
       {"number of required GPUs exceeds the total number",
        "World size ... is larger than the number of available GPUs",
        "tensor_parallel_size ... exceeds ... available"},
       "The job is set to use more GPUs than it can see.",
       "Lower `--tensor-parallel-size`, or give the job or the container that many GPUs.",
       kCertain,
       check_parallel_size},
  };
}

}  // namespace gpushim::rules
