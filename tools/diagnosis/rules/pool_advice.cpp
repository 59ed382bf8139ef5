#include "tools/diagnosis/rules/pool_advice.h"

#include <cmath>

namespace gpushim::rules {
namespace {

using enum TensorRole;
using Kind = PoolBudget::Kind;
using format::Framework;

bool keeps_graphs(const TensorHolder& holder) { return holder.graph_bytes > holder.bytes / 2; }

std::string word_for_tensor(const Pool& pool) { return pool.is_pytorch() ? "tensor" : "array"; }

// Sizes that round alike would read as a block that fits.
std::string largest_block_text(uint64_t largest, uint64_t asked) {
  return largest < asked && bytes_text(largest) == bytes_text(asked) ? "slightly too small"
                                                                     : bytes_text(largest);
}

const TensorHolder* largest_of_users(const Pool& pool) {
  const auto found = std::ranges::find_if(
      pool.holders, [](const TensorHolder& each) { return each.is_users && !each.name.empty(); });
  return found != pool.holders.end() ? &*found : nullptr;
}

// "parameters 4.5 GiB + gradients 4.5 GiB".
std::string fixed_text(const PoolBudget& budget) {
  std::vector<std::string> parts;
  const auto add = [&](const char* what, uint64_t bytes) {
    if (bytes != 0) parts.push_back(fmt::format("{} {}", what, bytes_text(bytes)));
  };
  add("parameters", budget.parameters);
  add("gradients", budget.gradients);
  add("optimizer state", budget.optimizer_state);
  return joined(parts, " + ");
}

class Adviser {
 public:
  Adviser(const Case& facts, const PoolBudget& budget, Verdict& verdict)
      : facts_(facts), budget_(budget), verdict_(verdict) {}

  void advise() {
    if (budget_.buckets > budget_.missing && budget_.buckets > budget_.capacity / 20 &&
        budget_.buckets < budget_.gradients &&
        (budget_.kind == Kind::kModel || budget_.kind == Kind::kOptimizerState)) {
      verdict_.advise(
          "Pass gradient_as_bucket_view=True to DistributedDataParallel: that frees its copy of "
          "the gradients, {}.",
          bytes_text(budget_.buckets));
    }
    switch (budget_.kind) {
      case Kind::kOversizedRequest:
        return on_request();
      case Kind::kModel:
        return on_model();
      case Kind::kOptimizerState:
        return on_optimizer();
      case Kind::kActivations:
        return on_activations();
      case Kind::kLeak:
        return on_leak(*budget_.leak);
      case Kind::kFragmentation:
        return on_fragmentation();
      case Kind::kUnknown:
        on_the_rest();
        if (is_jax() && budget_.fixed_so_far() != 0) on_compiled_step();
    }
  }

 private:
  bool is_jax() const { return pool_.framework == Framework::kJax; }
  // Leaving a tenth for the step itself.
  uint64_t room() const { return std::max<uint64_t>(budget_.capacity / 10 * 9, 1); }
  uint64_t gpus_for(uint64_t bytes) const {
    return std::max<uint64_t>((bytes + room() - 1) / room(), 2);
  }

  void on_request() {
    const uint64_t left = saturating_sub(budget_.capacity, budget_.fixed_so_far());
    verdict_.advise(
        "Check the tensor shapes at the line that failed, for an unintended broadcast or a size "
        "that is quadratic in the sequence length. If they are right, split the operation or the "
        "batch into {} or more chunks: at most {} could be free.",
        number_text(budget_.asked / std::max<uint64_t>(left, 1) + 1), bytes_text(left));
  }

  void on_model() {
    const uint64_t need = budget_.fixed();
    if (budget_.gradients != 0) {
      verdict_.because("Training needs {} = {}.", fixed_text(budget_), bytes_text(need));
    }
    const auto largest = std::ranges::find(pool_.groups, kParameter, &TensorGroup::role);
    if (largest != pool_.groups.end() && largest->type == "float32" && need / 2 < room()) {
      verdict_.advise("Load the model in bfloat16 instead of float32: that frees {}{}.",
                      bytes_text(need / 2),
                      is_whole_model_known() ? "" : " of what was loaded so far");
    }
    if (budget_.gradients != 0 && budget_.parameters < room()) {
      verdict_.advise(
          "Train fewer parameters, by freezing layers or with LoRA: that frees up to {}.",
          bytes_text(need - budget_.parameters));
    } else if (budget_.gradients == 0) {
      verdict_.advise(
          "Quantize the weights: going from 16 bits to 8 frees half of their memory, and to 4 "
          "three quarters.");
    }
    verdict_.advise("{} the model over {} or more GPUs like this one ({}).",
                    verdict_.advice.empty() ? "Split" : "Or split", gpus_for(need),
                    is_jax()                 ? "jax.sharding"
                    : budget_.gradients != 0 ? "FSDP"
                                             : "tensor parallelism, or device_map=\"auto\"");
  }

  bool is_whole_model_known() const {
    return budget_.gradients != 0 || pool_.host_parameter_bytes != 0;
  }

  void on_optimizer() {
    const uint64_t state = budget_.optimizer_state;
    const uint64_t rest = budget_.fixed() - state;
    verdict_.because("Training needs {} = {}, whatever the batch size.", fixed_text(budget_),
                     bytes_text(budget_.fixed()));
    if (budget_.is_in_optimizer && budget_.fixed() + budget_.asked * 2 < budget_.capacity) {
      verdict_.advise(
          "Pass fused=True or foreach=False to the optimizer. Its state fits, but by default "
          "step() makes temporary copies of up to {} more.",
          bytes_text(budget_.gradients));
    }
    const bool does_8_bit_fit = rest + state / 4 < room();
    verdict_.advise(
        "Use an optimizer with less state: SGD without momentum or Adafactor frees {}{}.",
        bytes_text(state),
        does_8_bit_fit && !is_jax() && has_float32_state()
            ? ", and 8-bit Adam frees " + bytes_text(state / 4 * 3)
            : "");
    verdict_.advise("Or shard the training over {} or more GPUs like this one ({}).",
                    gpus_for(budget_.fixed()), is_jax() ? "jax.sharding" : "FSDP or ZeRO");
  }

  bool has_float32_state() const {
    const auto largest = std::ranges::find_if(pool_.groups, [](const TensorGroup& group) {
      return group.role == kOptimizerState || group.role == kParameter;
    });
    return largest != pool_.groups.end() && largest->type == "float32";
  }

  void on_activations() {
    const uint64_t saved = pool_.bytes(kActivation);
    const uint64_t left = std::max<uint64_t>(saturating_sub(budget_.capacity, budget_.fixed()), 1);
    const double need = budget_.batch_bytes();
    // Layers differ, and so do the holes between their tensors.
    constexpr double kMargin = 1.2;
    const double times = std::clamp(kMargin * need / static_cast<double>(left), 1.01, 1e6);
    if (budget_.progress() < 0.9) {
      verdict_.because("The forward pass was only about {:.0f}% of the way through the model.",
                       100 * budget_.progress());
    }
    if (saved > budget_.variable() / 2 && pool_.optimized_bytes == 0 && !budget_.is_in_backward &&
        pool_.bytes(kGradient) == 0) {
      verdict_.advise("If this is not training, run it under torch.no_grad(): that frees {}.",
                      bytes_text(saved));
    }
    verdict_.advise(
        "Cut the batch size or sequence length to 1/{:.0f} of what it is{}. This batch needs {} "
        "{}, and the model leaves {} free.",
        std::exp2(std::ceil(std::log2(times))),
        budget_.gradients != 0 ? ", and use gradient accumulation to make up for it" : "",
        saved != 0 ? "about" : "at least", bytes_text(static_cast<uint64_t>(std::min(need, 1e18))),
        bytes_text(left));
    if (is_jax()) {
      on_compiled_step();
    } else if (saved > budget_.missing && budget_.gradients != 0) {
      verdict_.advise("Or use gradient checkpointing, which frees most of the {} of activations.",
                      bytes_text(saved));
    }
    for (const TensorHolder& holder : pool_.holders) {
      if (holder.passes > 1 && holder.is_container && holder.is_users && keeps_graphs(holder) &&
          holder.bytes > saved / 4) {
        verdict_.because("`{}` keeps the autograd graphs of {} forward passes alive, {} in all.",
                         holder.name, holder.passes, bytes_text(holder.bytes));
      }
    }
  }

  void on_compiled_step() {
    verdict_.advise(
        "Or let jax.jit reuse the {} of parameters and state with donate_argnums, and recompute in "
        "the backward pass with jax.checkpoint.",
        bytes_text(budget_.fixed_so_far()));
  }

  // JAX knows for itself.
  Stack maker_of(const TensorHolder& holder) const {
    for (const TensorGroup& group : pool_.groups) {
      if (group.name.starts_with(holder.name + "[") && !group.stack.empty()) return group.stack;
    }
    return holder.made_at ? holder.made_at->stack() : Stack{};
  }

  void on_leak(const TensorHolder& holder) {
    const Process& process = facts_.process;
    const Stack made = maker_of(holder);
    const Stack stored = holder.stored_at ? holder.stored_at->stack() : Stack{};
    verdict_.stack = !made.empty() ? made : stored;
    if (!stored.empty() && process.place(stored) != process.place(verdict_.stack)) {
      verdict_.because("The {}s are created at {}, and added to `{}` at {}.",
                       word_for_tensor(budget_.pool), process.place(verdict_.stack), holder.name,
                       process.place(stored));
    } else if (verdict_.stack.empty()) {
      verdict_.because(
          "gpushim could not find the line that adds to `{}`. The line that it shows is only where "
          "memory ran out.",
          holder.name);
    }
    if (!keeps_graphs(holder)) {
      return verdict_.advise(
          "Move the {}s in `{}` to the CPU with {}, or keep fewer of them: that frees {}.",
          word_for_tensor(budget_.pool), holder.name, is_jax() ? "jax.device_get()" : ".cpu()",
          bytes_text(holder.bytes));
    }
    verdict_.advise(
        "Call .item() or .detach() on what goes into `{}`, or compute it under torch.no_grad(), so "
        "that its autograd graph is not kept. That frees {}.",
        holder.name, bytes_text(holder.graph_bytes));
    if (!holder.is_container) {
      verdict_.advise("If the sum is for one backward pass, call backward() on each term instead.");
    }
  }

  void on_fragmentation() {
    const Process& process = facts_.process;
    if (is_jax()) {
      return verdict_.rerun(
          "Rerun with CUDA's asynchronous allocator, which suffers less from fragmentation:",
          {.environment = {{"XLA_PYTHON_CLIENT_ALLOCATOR", "cuda_async"}}});
    }
    if (!pool_.is_pytorch()) {
      return verdict_.rerun(
          "Rerun with CUDA's asynchronous allocator, which suffers less from fragmentation:",
          {.environment = {{"TF_GPU_ALLOCATOR", "cuda_malloc_async"}}});
    }
    if (pool_.is_expandable || pool_.is_stream_ordered) {
      return verdict_.advise(
          "Create small, long-lived tensors before the large ones, or use a smaller batch. This "
          "allocator already reuses whole free pages, so small tensors are keeping its pages in "
          "use.");
    }
    const char* name = process.variable("PYTORCH_CUDA_ALLOC_CONF").empty() &&
                               !process.variable("PYTORCH_ALLOC_CONF").empty()
                           ? "PYTORCH_ALLOC_CONF"
                           : "PYTORCH_CUDA_ALLOC_CONF";
    std::vector<std::string> options = split(process.variable(name), ',');
    std::erase_if(options,
                  [](auto& it) { return it.empty() || contains(it, "expandable_segments"); });
    options.emplace_back("expandable_segments:True");
    verdict_.rerun(
        fmt::format(
            "Rerun with expandable segments, which let PyTorch reuse the {} that is fragmented:",
            bytes_text(budget_.scattered)),
        {.environment = {{name, joined(options, ",")}}});
    verdict_.advise("Or use a smaller batch, whose tensors fit in smaller free blocks.");
  }

  void on_the_rest() {
    // The largest variable may be what the failed computation was to fill.
    if (pool_.unplaced_bytes > budget_.asked) {
      return verdict_.advise(
          "Use a smaller batch, or return fewer or smaller arrays from the computation that "
          "failed.");
    }
    uint64_t nameless = 0;
    for (const TensorGroup& group : pool_.groups) {
      if (group.role == kOther && group.name.empty()) nameless += group.bytes;
    }
    if (nameless > budget_.variable() / 2 && nameless > budget_.capacity / 8) {
      return verdict_.advise(
          "If the line that failed is building a list of tensors, keep it on the CPU or make it "
          "smaller. If not, try gc.collect(): {} is in tensors for which no variable was found, "
          "which may be garbage in a reference cycle.",
          bytes_text(nameless));
    }
    const TensorHolder* holder = largest_of_users(pool_);
    if (holder == nullptr || holder->bytes < std::max(budget_.missing, budget_.variable() / 8)) {
      return verdict_.advise("Use a smaller batch or model, or free what is no longer needed.");
    }
    verdict_.advise(
        "The variable `{}` holds {}. Delete it before the line that failed, keep it on the CPU, or "
        "make it smaller.",
        holder->name, bytes_text(holder->bytes));
    // Weights that are still being loaded belong to no model yet.
    if (holder->bytes > budget_.capacity / 4 * 3 && holder->is_container) {
      verdict_.advise(
          "If that holds a model's weights, the model does not fit: quantize it, split it over "
          "several GPUs, or use a larger GPU.");
    }
  }

  const Case& facts_;
  const PoolBudget& budget_;
  const Pool& pool_ = budget_.pool;
  Verdict& verdict_;
};

}  // namespace

std::string_view kind_id(Kind kind) {
  constexpr std::array kIds = {
      "", "oversized-request", "model", "optimizer-state", "activations", "leak", "fragmentation"};
  return kIds.at(static_cast<size_t>(kind));
}

std::string pool_summary(const PoolBudget& budget) {
  const Pool& pool = budget.pool;
  const std::string capacity = bytes_text(budget.capacity);
  const char* model_parts = budget.gradients != 0 ? "parameters and gradients" : "parameters";
  switch (budget.kind) {
    case Kind::kOversizedRequest:
      return fmt::format("a single allocation asked for {}, and {} can use only {} in total",
                         bytes_text(budget.asked), pool.name(), capacity);
    case Kind::kModel:
      return fmt::format("the model is too large. Its {} need {}{}, and only {} is available",
                         model_parts,
                         budget.gradients != 0 || pool.host_parameter_bytes != 0 ? "" : "at least ",
                         bytes_text(budget.parameters + budget.gradients), capacity);
    case Kind::kOptimizerState:
      return fmt::format("{} state needs {} on top of {} for {}, and only {} is available",
                         pool.optimizer.empty() ? "the optimizer's" : pool.optimizer + "'s",
                         bytes_text(budget.optimizer_state),
                         bytes_text(budget.parameters + budget.gradients), model_parts, capacity);
    case Kind::kActivations:
      return fmt::format(
          "the batch is too large. Its activations and temporaries had reached {} of the {} "
          "available",
          bytes_text(budget.variable() + budget.asked), capacity);
    case Kind::kLeak: {
      const TensorHolder& holder = *budget.leak;
      const std::string what =
          keeps_graphs(holder)
              ? fmt::format("the autograd graphs of {} forward passes", number_text(holder.passes))
              : counted(holder.tensors, word_for_tensor(pool));
      return fmt::format("`{}` holds on to {}, which take {} of the {} available", holder.name,
                         what, bytes_text(holder.bytes), capacity);
    }
    case Kind::kFragmentation:
      return fmt::format(
          "{}'s memory is fragmented. It has {} reserved but unused, and no contiguous block of {}",
          pool.name(), bytes_text(budget.scattered), bytes_text(budget.asked));
    case Kind::kUnknown:
      break;
  }
  return fmt::format("{} had {} in use, of the {} available to it", pool.name(),
                     bytes_text(pool.in_use_bytes), capacity);
}

std::string shortfall_text(const PoolBudget& budget) {
  const Pool& pool = budget.pool;
  const std::string free = bytes_text(saturating_sub(budget.capacity, pool.in_use_bytes));
  const std::string in_use = bytes_text(pool.in_use_bytes);
  if (budget.asked == 0)
    return fmt::format("{} had {} in use and {} free or cached.", pool.name(), in_use, free);
  const std::string lead = fmt::format("{} asked for {}, with {} in use and {} free or cached",
                                       pool.name(), bytes_text(budget.asked), in_use, free);
  if (budget.missing != 0) {
    return fmt::format("{}: {} short{}.", lead, bytes_text(budget.missing),
                       pool.unplaced_bytes > budget.asked ? " of what all its results need" : "");
  }
  // PyTorch's message rounds the request. JAX has freed the computation's other buffers by now.
  if (pool.largest_free_bytes < budget.asked ||
      (pool.is_pytorch() && pool.largest_free_bytes == budget.asked)) {
    const std::string largest = largest_block_text(pool.largest_free_bytes, budget.asked);
    return fmt::format(
        "{}, but not in one piece{}.", lead,
        pool.largest_free_bytes != 0 ? ": the largest cached block is " + largest : "");
  }
  return lead + (pool.is_pytorch()
                     ? ". The free block that is large enough is cached for another CUDA stream."
                     : ", not counting the same computation's other buffers.");
}

void advise_on_pool(const Case& facts, const PoolBudget& budget, Verdict& verdict) {
  Adviser(facts, budget, verdict).advise();
}

}  // namespace gpushim::rules
