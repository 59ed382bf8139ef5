// The program's own mistakes, where the framework's words leave out why, or what to do.
#include "tools/diagnosis/messages/known_message.h"

namespace gpushim::rules {
namespace {

bool check_devices(const Match& match, Verdict& verdict) {
  if (!match.exception.says("cpu") && match.exception.says("cuda:*")) {
    verdict.evidence = {"The operation's tensors are on two different GPUs."};
    verdict.advise(
        "Move the tensors to one GPU with `.to(other.device)`, and do not hard-code cuda:0 in code "
        "that every rank runs. `device_map=\"auto\"` spreads layers over all GPUs; set "
        "CUDA_VISIBLE_DEVICES to use just one.");
  } else if (match.exception.says("Input type (torch.cuda.* ... weight type (torch.FloatTensor)")) {
    verdict.evidence = {"The input is on the GPU, and that layer's weights are on the CPU."};
    verdict.advise(
        "Call `model.to(device)` after all layers are created. It skips layers in a plain Python "
        "list: use `nn.ModuleList`.");
  }
  return true;
}

// The same words serve for tensors of one type on two devices.
bool check_is_about_types(const Match& match, Verdict& /*verdict*/) {
  return !match.exception.says("Input type") ||
         match.exception.says("Input type (torch.cuda.*") ==
             match.exception.says("weight type (torch.cuda.*");
}

bool check_state_dict(const Match& match, Verdict& verdict) {
  if (match.exception.says("size mismatch for")) {
    verdict.because("{}", match.exception.line_saying("size mismatch for"));
    verdict.advise(
        "Build the model with the checkpoint's configuration (number of classes, vocabulary size), "
        "or drop the mismatched keys before loading.");
  } else if (contains(match.exception.message, "\"module.") ||
             contains(match.exception.message, "\"_orig_mod.")) {
    verdict.evidence = {
        "The checkpoint's or the model's keys have the prefix that DataParallel, DDP or "
        "torch.compile adds."};
    verdict.advise(
        "Strip `module.` or `_orig_mod.` from the keys, or load into the model before wrapping it "
        "in DDP.");
  }
  return true;
}

bool check_missing_file(const Match& match, Verdict& verdict) {
  const std::string path = match.exception.word_after("No such file or directory:");
  if (path.empty()) return false;
  const bool is_relative = !path.starts_with('/') && !contains(path, ":");
  const bool is_contained = !match.host.text(fact::kContainer).empty();
  if (path.starts_with('~')) {
    verdict.evidence = {"Python does not expand ~ in a path."};
    verdict.advise("Pass the path through `os.path.expanduser`.");
  } else if (is_relative) {
    verdict.evidence = {fmt::format(
        "The path is relative to the working directory, which was {} when the job started.",
        match.facts.process.directory)};
    verdict.advise(
        "Use an absolute path, or start the job from the directory that has the file. If it is a "
        "program, put it on PATH.");
  } else if (is_contained) {
    verdict.evidence = {
        "The job ran in a container, which has only the folders that were mounted in it."};
  }
  return true;
}

}  // namespace

KnownMessages program_messages() {
  return {
      {Cause("framework-error"),
       "no-gpu-operation",
       {"no supported kernel for GPU devices", "Could not satisfy ... device specification"},
       "TensorFlow has no GPU version of that operation for those dtypes.",
       "Let the operation run on the CPU, with `tf.config.set_soft_device_placement(True)` or "
       "`allow_soft_placement=True`."},
      {Cause("framework-error"),
       "types",
       {"expected scalar type ... but found", "must have the same dtype", "to have the same dtype",
        "Input type ... weight type ... should be the same",
        "Input type ... bias type ... should be the same", "Found dtype ... but expected",
        "FlashAttention only support fp16 and bf16"},
       "The tensors have different dtypes: for example, float16 weights with a float32 input, or "
       "float64 from NumPy.",
       "Convert the input with `.to(model.dtype)`, or run under `torch.autocast`. Class labels "
       "must be `long`.",
       kCertain,
       check_is_about_types},
      {Cause("framework-error"),
       "devices",
       {"Expected all tensors to be on the same device",
        "Input type ... weight type ... should be the same",
        "indices should be either on cpu or on the same device",
        "but got ... for argument ... Expected object of ... backend",
        "module must have its parameters and buffers on device",
        "Expected a 'cuda' device type for generator", "cannot be accessed from Triton"},
       "One tensor is on the GPU and another is not: the batch, the model, or a tensor created in "
       "`forward` was never moved.",
       "Put all tensors on one device: `model.to(device)`, `x = x.to(device)`, and "
       "`device=x.device` for new tensors. Print each `.device` to find the culprit.",
       kCertain,
       check_devices},
      {Cause("framework-error"),
       "to-numpy",
       {"can't convert cuda* ... tensor to numpy",
        "Can't call numpy() on Tensor that requires grad", "Got unsupported ScalarType BFloat16"},
       "NumPy, and so matplotlib and scikit-learn, can read only plain tensors on the CPU.",
       "Call `.detach().float().cpu()` on each tensor before passing it to NumPy."},
      {Cause("framework-error"),
       "half-on-cpu",
       {"*cpu* ... not implemented for 'Half'",
        "LayerNormKernelImpl ... not implemented for 'Half'"},
       "A float16 operation ran on the CPU, so the model or its input never reached the GPU.",
       "Check `torch.cuda.is_available()`, and move the model and input to the GPU. On the CPU, "
       "use float32.",
       kLikely},
      {Cause("framework-error"),
       "meta-tensor",
       {"Cannot copy out of meta tensor", "cannot be called on meta tensors"},
       "Some weights were never loaded: they were offloaded to save memory, or the checkpoint "
       "lacks them.",
       "Do not call `.to()` on a model that has a `device_map`. To find missing weights, load it "
       "without one, with `low_cpu_mem_usage=False`."},
      {Cause("framework-error"),
       "shapes",
       {"mat1 and mat2 shapes cannot be multiplied",
        "The size of tensor a ... must match the size of tensor b", "Sizes of tensors must match",
        "is invalid for input of size", "expected input ... channels, but got",
        "Expected input batch_size ... to match target"},
       "A tensor does not have the shape that this operation expects.",
       "Print the shapes just before that line. Check the input's size, channels and sequence "
       "length against the model's. The last batch may be smaller."},
      {Cause("framework-error"),
       "uneven-batch",
       {"stack expects each tensor to be equal size",
        "Trying to resize storage that is not resizable",
        "Unable to create tensor, you should probably activate truncation"},
       "The samples in one batch have different sizes.",
       "Resize, crop or pad samples to one size, or give the DataLoader a `collate_fn` that pads."},
      {Cause("framework-error"),
       "index",
       {"index out of range in self", "IndexError: Target ... is out of bounds"},
       "A token id or label is outside the embedding table or the number of classes.",
       "Check that token ids are below the vocabulary size, and labels below the class count. "
       "After adding tokens, call `resize_token_embeddings`.",
       kLikely},
      {Cause("framework-error"),
       "not-finite",
       {"probability tensor contains either", "returned nan values in its",
        "Current loss scale already at minimum", "found invalid values ... Expected parameter",
        "Attempting to clip ... non-finite", "A tensor with all NaNs was produced"},
       "The model produced NaN or infinite values, usually from float16 overflow.",
       "Use bfloat16 or float32. In training, also lower the learning rate and check the data; in "
       "sampling, keep the temperature above 0.",
       kLikely},
      {Cause("framework-error"),
       "unused-parameters",
       {"Expected to have finished reduction in the prior iteration"},
       "In the previous step, some parameters did not contribute to the loss, so DDP never got "
       "their gradients.",
       "Pass `find_unused_parameters=True` to DDP, or freeze the unused parameters, which "
       "`TORCH_DISTRIBUTED_DEBUG=DETAIL` lists."},
      {Cause("framework-error"),
       "ready-twice",
       {"Expected to mark a variable ready only once"},
       "DDP got two gradients for one parameter, usually because of re-entrant gradient "
       "checkpointing.",
       "Pass `use_reentrant=False` to gradient checkpointing, and set "
       "`find_unused_parameters=False`.",
       kLikely},
      {Cause("framework-error"),
       "different-models",
       {"DDP expects same model across all ranks", "params ... sizes ... appears not to match"},
       "The ranks built different models, or one had died before they compared them.",
       "Build the model in the same way on every rank, and select each rank's GPU before wrapping "
       "it in DDP."},
      {Cause("framework-error"),
       "late-rank",
       {"retrieving ncclUniqueId ... timeout", "retreiving ncclUniqueId ... timeout",
        "Socket Timeout ... store*"},
       "This rank timed out waiting for another to reach its first collective. Usually that rank "
       "is still preparing data, or has died.",
       "Preprocess data before the job, or pass a longer `timeout` to `init_process_group` "
       "(`ddp_timeout` for a Trainer).",
       kLikely},
      {Cause("framework-error"),
       "in-place",
       {"modified by an inplace operation"},
       "A tensor that the backward pass needs was overwritten, by `+=`, `inplace=True`, or an "
       "optimizer's step between two backward passes.",
       "Find the overwritten tensor with `torch.autograd.set_detect_anomaly(True)`. Then replace "
       "the in-place operation, or call `optimizer.step()` after the last `backward()`."},
      {Cause("framework-error"),
       "backward-twice",
       {"Trying to backward through the graph a second time"},
       "A tensor from an earlier step, such as a hidden state or a running loss, is still attached "
       "to that step's autograd graph.",
       "Call `.detach()` on tensors kept between steps. `retain_graph=True` would only make memory "
       "grow."},
      {Cause("framework-error"),
       "no-gradient",
       {"does not require grad and does not have a grad_fn"},
       "The loss does not depend on any parameter that is being trained: all are frozen, or the "
       "autograd graph is broken.",
       "Look for `no_grad`, `.detach()` or `argmax` between the parameters and the loss. With LoRA "
       "and gradient checkpointing, call `model.enable_input_require_grads()`."},
      {Cause("framework-error"),
       "half-gradients",
       {"Attempting to unscale FP16 gradients"},
       "Mixed precision needs the trained parameters in float32, and these were loaded in float16.",
       "Load the model, or at least its trainable parameters, in float32. Or train in bfloat16, "
       "which needs no scaler."},
      {Cause("framework-error"),
       "state-dict",
       {"in loading state_dict for"},
       "The checkpoint was saved from a model with other layers or sizes than this one.",
       "Build the model with the checkpoint's configuration and code. If the file holds more than "
       "weights, pass only its `state_dict` entry.",
       kCertain,
       check_state_dict},
      {Cause("framework-error"),
       "main-guard",
       {"before the current process has finished its bootstrapping phase"},
       "Each worker imports the script again, and so ran its top-level code, which starts workers.",
       "Put the script's top-level code under `if __name__ == \"__main__\":`."},
      {Cause("framework-error"),
       "pickling",
       {"Can't pickle local object", "Can't get local object", "cannot pickle ... object",
        "Can't pickle <function <lambda>*"},
       "An object that cannot be pickled, such as a lambda or an open file, was sent to a worker "
       "or saved.",
       "Define that object at module level, or create it inside the worker. For a DataLoader, "
       "`num_workers=0` avoids pickling.",
       kLikely},
      {Cause("framework-error"),
       "pinned-gpu-tensor",
       {"cannot pin 'torch.cuda.*"},
       "The dataset returns tensors that are already on the GPU, and the loader tries to pin them.",
       "Keep the dataset on the CPU, and move each batch in the training loop; or pass "
       "`pin_memory=False`."},
      {Cause("framework-error"),
       "deterministic",
       {"Deterministic behavior was enabled ... CUBLAS_WORKSPACE_CONFIG",
        "does not have a deterministic implementation"},
       "The program asked for deterministic algorithms, and this operation is not deterministic.",
       "Set `CUBLAS_WORKSPACE_CONFIG=:4096:8` before the job starts, or pass `warn_only=True` to "
       "`torch.use_deterministic_algorithms`."},
      {Cause("framework-error"),
       "tensor-parallel",
       {"attention heads ... must be divisible by tensor parallel size",
        "is not aligned with the quantized weight shape"},
       "The model cannot be split evenly among that many GPUs.",
       "Choose a `--tensor-parallel-size` that divides the attention heads, usually 1, 2, 4 or 8, "
       "and use the other GPUs with `--pipeline-parallel-size`."},
      {Cause("framework-error"),
       "traced-value",
       {"TracerBoolConversionError", "ConcretizationTypeError", "TracerArrayConversionError",
        "TracerIntegerConversionError"},
       "Inside `jit`, Python or NumPy needed the value of a traced array, which has none yet.",
       "Use `jnp.where` or `lax.cond` for branches, and `jnp` instead of `np`, or list the "
       "argument in `static_argnums`."},
      {Cause("framework-error"),
       "graph-output",
       {"accessing tensor output of CUDAGraphs that has been overwritten"},
       "`mode=\"reduce-overhead\"` and `\"max-autotune\"` replay a CUDA graph, which writes each "
       "call's output over the last.",
       "Clone outputs that you keep, or call `torch.compiler.cudagraph_mark_step_begin()` before "
       "each step, or compile in the default mode."},
      {Cause("framework-error"),
       "batch-of-one",
       {"Expected more than 1 value per channel when training"},
       "BatchNorm cannot train on a batch of one, which is often the last of an epoch.",
       "Pass `drop_last=True` to the loader, or call `model.eval()` if this is not training."},
      {Cause("framework-error"),
       "too-many-elements",
       {"must fit into 32-bit index math", "canUse32BitIndexMath",
        "only supports output tensors with less than INT_MAX elements"},
       "A tensor has over 2^31 elements, which this operation's kernel cannot index.",
       "Use a smaller batch, or process the input in tiles (for a VAE, `enable_tiling()`)."},
      {Cause("framework-error"),
       "sharded-weights",
       {"'weight' must be 2-D"},
       "A layer ran while ZeRO-3 or FSDP had its weights sharded, because it was called from "
       "outside the wrapped model's `forward`.",
       "Call the layer through the wrapped model, or inside `deepspeed.zero.GatheredParameters` or "
       "`FSDP.summon_full_params`.",
       kLikely},
      {Cause("framework-error"),
       "recomputed",
       {"CheckpointError ... recomput*"},
       "Gradient checkpointing recomputed a block and got different tensors, because something in "
       "it changes between the two passes.",
       "Turn the KV cache off with `use_cache=False`, and keep state and data-dependent branches "
       "out of checkpointed blocks.",
       kLikely},
      {Cause("framework-error"),
       "unwritable",
       {"[Errno 30]", "[Errno 13] ... *.cache*", "[Errno 13] ... *.triton*"},
       "The job cannot write there: the file system is read-only, or the folder is another user's, "
       "as a container's home folder often is.",
       "Point `HOME`, or `HF_HOME`, `TRITON_CACHE_DIR` and `XDG_CACHE_HOME`, at a folder that the "
       "job's user can write.",
       kLikely},
      {Cause("framework-error"),
       "missing-file",
       {"[Errno 2] No such file or directory"},
       "That path does not exist where the job ran.",
       "Check that the path exists on that node, and is mounted in any container.",
       kCertain,
       check_missing_file},
  };
}

}  // namespace gpushim::rules
