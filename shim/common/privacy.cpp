#include "shim/common/privacy.h"

#include <algorithm>
#include <array>

#include "shim/common/settings.h"

namespace gpushim::common {
namespace {

using namespace std::string_view_literals;

// Whole names, since prefixes are shared: Terraform keeps its tokens under TF_.
constexpr std::string_view kVariables =
    " CONDA_PREFIX CUBLAS_WORKSPACE_CONFIG CUDA_CACHE_DISABLE CUDA_CACHE_MAXSIZE CUDA_CACHE_PATH"
    " CUDA_DEVICE_ORDER CUDA_FORCE_PTX_JIT CUDA_HOME CUDA_LAUNCH_BLOCKING CUDA_MODULE_LOADING"
    " CUDA_PATH CUDA_VISIBLE_DEVICES JAX_PLATFORMS LD_LIBRARY_PATH LD_PRELOAD LOCAL_RANK"
    " MV2_COMM_WORLD_RANK MV2_COMM_WORLD_SIZE NVIDIA_DRIVER_CAPABILITIES NVIDIA_VISIBLE_DEVICES"
    " OMPI_COMM_WORLD_LOCAL_RANK OMPI_COMM_WORLD_RANK OMPI_COMM_WORLD_SIZE PMIX_RANK PMI_RANK"
    " PMI_SIZE PYTORCH_ALLOC_CONF PYTORCH_CUDA_ALLOC_CONF RANK SLURM_JOB_ID SLURM_LOCALID"
    " SLURM_NTASKS SLURM_PROCID SLURM_STEP_ID SLURM_STEP_NUM_TASKS"
    " TF_FORCE_GPU_ALLOW_GROWTH TF_GPU_ALLOCATOR"
    " TORCHELASTIC_RESTART_COUNT TORCHELASTIC_RUN_ID VIRTUAL_ENV WORLD_SIZE WSL_DISTRO_NAME"
    " XLA_CLIENT_MEM_FRACTION XLA_PYTHON_CLIENT_ALLOCATOR XLA_PYTHON_CLIENT_MEM_FRACTION"
    " XLA_PYTHON_CLIENT_PREALLOCATE ";

// A name that ends so holds a secret. `--max-tokens` and `--tokenizer` do not.
constexpr std::array kSecretEndings = {
    "token"sv, "secret"sv,    "password"sv,      "passwd"sv,      "passphrase"sv, "pwd"sv,
    "_pass"sv, "key"sv,       "credential"sv,    "credentials"sv, "auth"sv,       "bearer"sv,
    "sig"sv,   "signature"sv, "authorization"sv, "cookie"sv,      "webhook"sv,    "webhook_url"sv};

// How the tokens of well-known services begin.
constexpr std::array kTokenPrefixes = {"hf_"sv,   "sk-"sv,         "ghp_"sv,   "gho_"sv,  "ghs_"sv,
                                       "xoxb-"sv, "github_pat_"sv, "glpat-"sv, "xoxp-"sv, "AKIA"sv,
                                       "ASIA"sv,  "nvapi-"sv,      "AIza"sv,   "eyJ"sv};
constexpr size_t kShortestToken = 20;

bool is_word_letter(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') ||
         (letter >= '0' && letter <= '9') || letter == '_' || letter == '-';
}

char folded(char letter) {
  if (letter == '-') return '_';
  return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
}

bool names_secret(std::string_view word) {
  return std::ranges::any_of(kSecretEndings, [&](std::string_view ending) {
    return word.size() >= ending.size() &&
           std::equal(ending.rbegin(), ending.rend(), word.rbegin(),
                      [](char wanted, char typed) { return wanted == folded(typed); });
  });
}

bool is_token(std::string_view word) {
  const auto is_capital_or_digit = [](char letter) { return letter <= 'Z' && letter != '-'; };
  return word.size() >= kShortestToken && std::ranges::count_if(word, is_capital_or_digit) >= 6 &&
         std::ranges::any_of(kTokenPrefixes, [&](auto prefix) { return word.starts_with(prefix); });
}

class Masker {
 public:
  explicit Masker(std::span<char> text) : letters_(text), text_(text.data(), text.size()) {}

  void run() {
    for (size_t start = 0; start < text_.size();) {
      size_t end = start;
      while (end < text_.size() && is_word_letter(text_[end])) ++end;
      const std::string_view word(&text_[start], end - start);
      if (is_token(word)) {
        end = mask(start, find_any(" \"',;&\0"sv, end));
      } else if (names_secret(word)) {
        end = mask_value(word, start_of_name(start), end);
      } else if (letter(end) == ':' && letter(end + 1) == '/' && letter(end + 2) == '/') {
        mask_url_user(end + 3);
      }
      start = std::max(end, start + 1);
    }
  }

 private:
  char letter(size_t index) const { return index < text_.size() ? text_[index] : '\0'; }

  size_t find_any(std::string_view wanted, size_t from) const {
    return std::min(text_.find_first_of(wanted, from), text_.size());
  }

  size_t mask(size_t start, size_t end) {
    std::fill(letters_.data() + start, letters_.data() + end, '*');
    return end;
  }

  void mask_url_user(size_t start) {
    const std::string_view authority(text_.data() + start, find_any("/ \0"sv, start) - start);
    const size_t at = authority.rfind('@');
    if (at != std::string_view::npos) mask(start, start + at);
  }

  // Where a name such as `--wandb.api_key` or `+db.password` starts, given where its last part
  // does.
  size_t start_of_name(size_t index) const {
    constexpr size_t kLongestPrefix = 200;
    const size_t earliest = index - std::min(index, kLongestPrefix);
    const auto is_in_name = [](char each) {
      return is_word_letter(each) || each == '.' || each == '+';
    };
    while (index > earliest && is_in_name(text_[index - 1])) --index;
    return index;
  }

  // A password can begin with a dash too, so only `--name` and `-x` count.
  bool is_flag_at(size_t index) const {
    return letter(index) == '-' &&
           (letter(index + 1) == '-' || letter(index + 2) == '\0' || letter(index + 2) == ' ');
  }

  size_t mask_quoted(size_t quote) {
    size_t end = quote + 1;
    while (letter(end) != '\0' && letter(end) != letter(quote)) {
      end += letter(end) == '\\' && letter(end + 1) != '\0' ? 2 : 1;
    }
    return mask(quote + 1, end);
  }

  // The value in `--name VALUE`, `name=VALUE`, `name = 'VALUE'`, `"name": "VALUE"`, `Bearer VALUE`.
  size_t mask_value(std::string_view name, size_t start, size_t end) {
    const bool is_flag = letter(start) == '-';
    const bool starts_argument = letter(start - 1) == '\0';
    const bool is_next_argument = is_flag && letter(end) == '\0' && !is_flag_at(end + 1);
    if (end < text_.size() && (is_next_argument || (letter(end) == '=' && starts_argument))) {
      return mask(end + 1, find_any("\0"sv, end + 1));
    }
    // A folder's name in a list of paths.
    if (letter(start - 1) == '/' && letter(end) == ':') return end;
    size_t value = std::min(text_.find_first_not_of(" \"'\\]", end), text_.size());
    if (letter(value) == '=' || letter(value) == ':') {
      value = std::min(text_.find_first_not_of(' ', value + 1), text_.size());
    } else if ((is_flag || name == "Bearer") && letter(end) == ' ' && !is_flag_at(value)) {
      value = std::min(text_.find_first_not_of(' ', end), text_.size());
    } else {
      return end;
    }
    if (letter(value) == '"' || letter(value) == '\'') return mask_quoted(value);
    // These headers' values are several words, such as `Basic dXNlcg==`.
    const bool is_header = name.ends_with("uthorization") || name.ends_with("ookie");
    return mask(value, find_any(is_header ? "\n\"'\0"sv : " \n&\0"sv, value));
  }

  std::span<char> letters_;
  std::string_view text_;
};

}  // namespace

bool is_recorded_variable(std::string_view name) {
  if (find_setting(name) != nullptr) return true;
  for (size_t at = kVariables.find(name, 1); !name.empty() && at < kVariables.size() - name.size();
       at = kVariables.find(name, at + 1)) {
    if (kVariables[at - 1] == ' ' && kVariables[at + name.size()] == ' ') return true;
  }
  return false;
}

void mask_secrets(std::span<char> text) { Masker(text).run(); }

}  // namespace gpushim::common
