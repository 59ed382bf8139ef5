// Native stacks, from the unwind tables that every x64 DLL has.
#include "shim/platform/windows/unwinder.h"

#include "shim/platform.h"
#include "shim/platform/windows/image.h"

namespace gpushim::platform {
namespace {

// The start of an UNWIND_INFO.
struct UnwindInfo {
  uint8_t version : 3;
  uint8_t flags : 5;
  uint8_t prologue_size;
  uint8_t code_count;
  uint8_t frame_register : 4;
  uint8_t frame_offset : 4;
};

constinit thread_local const CONTEXT* crash_context = nullptr;

class Walk {
 public:
  Walk(CONTEXT& context, const uintptr_t* anchor, UnwoundStack& stack)
      : context_(context), anchor_(reinterpret_cast<uintptr_t>(anchor)), stack_(stack) {}

  void run() {
    // What an exception interrupted is at its own address, not after a call.
    is_repeatable_ = crash_context == nullptr;
    bool is_interrupted = crash_context != nullptr;
    // A call through a null pointer has only its caller to show.
    if (context_.Rip == 0 && step(is_interrupted)) is_interrupted = false;
    while (context_.Rip != 0 && add_frame(context_.Rip + (is_interrupted ? 1 : 0)) &&
           step(is_interrupted)) {
      is_interrupted = false;
    }
    if (!is_repeatable_) stack_.deciding_word_count = 0;
  }

 private:
  static bool is_on_stack(uintptr_t address) {
    const auto& limits = *reinterpret_cast<const NT_TIB*>(NtCurrentTeb());
    return address >= reinterpret_cast<uintptr_t>(limits.StackLimit) &&
           address < reinterpret_cast<uintptr_t>(limits.StackBase);
  }

  bool add_frame(uintptr_t address) {
    if (is_in_shim(reinterpret_cast<void*>(address))) return true;
    stack_.is_cut_short = stack_.depth == stack_.addresses.size();
    if (!stack_.is_cut_short) stack_.addresses[stack_.depth++] = address;
    return !stack_.is_cut_short;
  }

  void add_deciding_word(const void* word) {
    is_repeatable_ &= word != nullptr && stack_.deciding_word_count < stack_.deciding_words.size();
    if (is_repeatable_)
      stack_.deciding_words[stack_.deciding_word_count++] = static_cast<const uintptr_t*>(word);
  }

  bool step(bool is_interrupted) {
    const uintptr_t bottom = context_.Rsp;
    if (!is_on_stack(bottom)) return false;
    DWORD64 base = 0;
    RUNTIME_FUNCTION* function = RtlLookupFunctionEntry(context_.Rip, &base, nullptr);
    if (function == nullptr) {
      // A function that calls nothing needs no table. For any other, this would be a guess.
      if (!is_interrupted) return false;
      context_.Rip = *reinterpret_cast<const uintptr_t*>(bottom);
      context_.Rsp += sizeof bottom;
      return true;
    }

    // An odd offset leads to another entry, and not to its information.
    const DWORD info = function->UnwindData;
    is_repeatable_ &= info % 2 == 0;
    const int frame_register =
        info % 2 == 0 ? reinterpret_cast<const UnwindInfo*>(base + info)->frame_register : 0;
    if (frame_register != 0) {
      // The registers lie in the order of their numbers.
      // NOLINTNEXTLINE(clang-analyzer-security.ArrayBound)
      if (!is_on_stack((&context_.Rax)[frame_register])) return false;
      if (bottom > anchor_) add_deciding_word(saved_.IntegerContext[frame_register]);
    }
    void* handler_data = nullptr;
    DWORD64 frame = 0;
    RtlVirtualUnwind(UNW_FLAG_NHANDLER, base, context_.Rip, function, &context_, &handler_data,
                     &frame, &saved_);
    if (context_.Rsp <= bottom || !is_on_stack(context_.Rsp)) return false;
    if (context_.Rsp > anchor_) {
      const uintptr_t* slot = reinterpret_cast<const uintptr_t*>(context_.Rsp) - 1;
      add_deciding_word(*slot == context_.Rip ? slot : nullptr);
    }
    return true;
  }

  CONTEXT& context_;
  KNONVOLATILE_CONTEXT_POINTERS saved_{};
  uintptr_t anchor_;
  UnwoundStack& stack_;
  bool is_repeatable_ = true;
};

}  // namespace

void unwind_from(const CONTEXT* context) { crash_context = context; }

bool load_unwinder() { return true; }

void unwind(const uintptr_t* anchor, UnwoundStack& stack) {
  const KeepLastError keep;
  stack.depth = stack.deciding_word_count = 0;
  stack.is_cut_short = false;
  CONTEXT context;
  RtlCaptureContext(&context);
  if (crash_context != nullptr) context = *crash_context;
  Walk(context, anchor, stack).run();
}

}  // namespace gpushim::platform
