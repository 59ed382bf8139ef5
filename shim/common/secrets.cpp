// Finds secrets in text, by the name before them or by their own form. The time is linear.
#include <algorithm>
#include <array>

#include "shim/common/privacy.h"
#include "shim/common/secret_names.h"

namespace gpushim::common {
namespace {

using namespace std::string_view_literals;

// How the tokens of well-known services begin.
constexpr std::array kTokenPrefixes = {"hf_"sv,   "sk-"sv,         "ghp_"sv,   "gho_"sv,  "ghs_"sv,
                                       "xoxb-"sv, "github_pat_"sv, "glpat-"sv, "xoxp-"sv, "AKIA"sv,
                                       "ASIA"sv,  "nvapi-"sv,      "AIza"sv,   "eyJ"sv};
constexpr size_t kShortestToken = 20;

// Whoever has the path of such a URL can post to it.
constexpr std::array kWebhookMarks = {"/hooks."sv, "webhook"sv, "/hook/"sv, "/hooks/"sv,
                                      "api.telegram.org/"sv};
constexpr size_t kLongestUrl = 1024;

constexpr std::string_view kEndOfUrl = " \t\n\"'\0"sv;
constexpr std::string_view kEndOfLine = "\n\0"sv;

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
bool is_quote(char letter) { return letter == '"' || letter == '\''; }

bool is_name_letter(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') || is_digit(letter) ||
         letter == '_' || letter == '-' || letter == '.' || letter == '+';
}

bool is_number(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789.") == std::string_view::npos;
}

bool is_token(std::string_view word) {
  const auto is_capital_or_digit = [](char letter) { return letter >= '0' && letter <= 'Z'; };
  // Kernels and folders are named hf_ too, but in several words.
  if (word.starts_with("hf_") && word.find_first_of("_-.", 3) < kShortestToken) return false;
  return word.size() >= kShortestToken && std::ranges::count_if(word, is_capital_or_digit) >= 6 &&
         std::ranges::any_of(kTokenPrefixes, [&](auto prefix) { return word.starts_with(prefix); });
}

// Each function that masks returns where the search goes on.
class Masker {
 public:
  Masker(std::span<char> text, bool is_source)
      : letters_(text), text_(text.data(), text.size()), is_source_(is_source) {}

  void run() {
    for (size_t start = 0; start < text_.size();) {
      size_t end = start;
      while (is_name_letter(letter(end))) ++end;
      start = end > start ? examine_word(start, end) : follow_syntax(start);
    }
  }

 private:
  char letter(size_t index) const { return index < text_.size() ? text_[index] : '\0'; }

  std::string_view between(size_t start, size_t end) const {
    start = std::min(start, text_.size());
    return {text_.data() + start, std::clamp(end, start, text_.size()) - start};
  }

  size_t find_any(std::string_view wanted, size_t from, size_t most = SIZE_MAX / 2) const {
    const std::string_view rest = between(from, from + most);
    return from + std::min(rest.find_first_of(wanted), rest.size());
  }

  size_t skip(std::string_view unwanted, size_t from) const {
    return std::min(text_.find_first_not_of(unwanted, from), text_.size());
  }

  size_t mask(size_t start, size_t end) {
    for (size_t index = start; index < std::min(end, text_.size()); ++index) {
      // The lines after a secret of several lines must keep their numbers.
      if (!is_source_ || letters_[index] != '\n') letters_[index] = '*';
    }
    return end;
  }

  // The one or three quotes that open a literal there.
  std::string_view delimiter_at(size_t quote) const {
    const bool is_triple = letter(quote + 1) == letter(quote) && letter(quote + 2) == letter(quote);
    return between(quote, quote + (is_triple ? 3 : 1));
  }

  size_t follow_syntax(size_t index) {
    const char here = letter(index);
    if (here == '\\' && (is_quote(letter(index + 1)) || letter(index + 1) == '\\'))
      return index + 2;
    if (!open_quote_.empty()) {
      const size_t after = index + open_quote_.size();
      const bool is_unclosed = here == '\n' && open_quote_.size() == 1 && letter(index - 1) != '\\';
      if (!is_unclosed && between(index, after) != open_quote_) return index + 1;
      open_quote_ = {};
      return after;
    }
    // A comment is prose, whose apostrophes open nothing.
    if (here == '#' && is_source_) {
      const size_t end = find_any(kEndOfLine, index);
      mask_secrets(letters_.subspan(index, end - index));
      return end;
    }
    if (is_quote(here)) open_quote_ = delimiter_at(index);
    return index + std::max<size_t>(open_quote_.size(), 1);
  }

  size_t examine_word(size_t start, size_t end) {
    const std::string_view word = between(start, end);
    if (is_token(word)) return mask(start, find_any(" \n\"',;&)/\0"sv, end));
    if (between(end, end + 3) == "://") return mask_url(word, end + 3);
    if (word == "KEY-----") return mask(end, find_any("-\0"sv, end));
    if (word == "-u" || (word.starts_with("--") && word.ends_with("user"))) return mask_login(end);
    const Secrecy secrecy = secrecy_of(word);
    if (secrecy == Secrecy::kNone) return end;
    // The name's closing quote may be passed over from here on.
    const size_t next = mask_values(start, end, secrecy);
    if (next > end && is_quote(letter(end))) follow_syntax(end);
    return next;
  }

  // A password may hold anything, even a slash or a space, so it runs to the last @.
  size_t mask_url(std::string_view scheme, size_t start) {
    const size_t end = find_any(kEndOfUrl, start, kLongestUrl);
    const size_t path = find_any("/", start, end - start);
    const size_t colon = find_any(":", start, path - start);
    const bool has_port = is_number(between(colon + 1, path)) &&
                          (scheme.ends_with("http") || scheme.ends_with("https"));
    const bool may_have_password = colon < path && !has_port && letter(start) != '[';
    size_t at = between(start, may_have_password ? end : path).rfind('@');
    if (at == std::string_view::npos && may_have_password && !is_number(between(colon + 1, path))) {
      at = between(start, find_any(kEndOfLine, start, kLongestUrl)).find('@');
    }
    if (at != std::string_view::npos) return mask(start, start + at);

    const std::string_view address = between(start - 1, find_any("?", start, end - start));
    const bool is_webhook =
        scheme.starts_with("http") && std::ranges::any_of(kWebhookMarks, [&](auto mark) {
          return address.find(mark) != std::string_view::npos;
        });
    return is_webhook && path < end ? mask(path + 1, end) : start;
  }

  // curl's `-u user:password`, but not Docker's `-u 1000:1000` or Python's `-u C:/train.py`.
  size_t mask_login(size_t end) {
    const size_t start = skip(" =,\"'"sv, end + 1);
    const size_t stop = find_any(letter(end) == '\0' ? "\0"sv : kEndOfUrl, start, kLongestUrl);
    const size_t colon = find_any(":/", start, stop - start);
    const bool is_login = letter(colon) == ':' && colon > start + 1 &&
                          !is_number(between(start, colon)) && between(colon, colon + 3) != "://";
    return is_login ? mask(colon + 1, stop) : end;
  }

  // A password can begin with a dash too, so only `--name` and `-x` count.
  bool is_flag_at(size_t index) const {
    return letter(index) == '-' && (letter(index + 1) == '-' ||
                                    kEndOfUrl.find(letter(index + 2)) != std::string_view::npos);
  }

  // Where a literal opens, past a prefix such as Python's b; or 0.
  size_t quote_at(size_t index) const {
    if ("bfru"sv.find(letter(index)) != std::string_view::npos) ++index;
    return is_quote(letter(index)) ? index : 0;
  }

  size_t mask_literal(size_t quote) {
    const size_t start = quote + delimiter_at(quote).size();
    size_t end = start;
    while (letter(end) != '\0' && letter(end) != letter(quote)) {
      end += letter(end) == '\\' && letter(end + 1) != '\0' ? 2 : 1;
    }
    return mask(start, end) + (letter(end) != '\0' ? start - quote : 0);
  }

  // A list, a tuple or a dictionary.
  size_t mask_collection(size_t index) {
    for (int depth = 0; letter(index) != '\0';) {
      const char each = letter(index);
      if (is_quote(each)) {
        index = mask_literal(index);
        continue;
      }
      if (each == '[' || each == '(' || each == '{') ++depth;
      if ((each == ']' || each == ')' || each == '}') && --depth == 0) break;
      if (!is_source_ && "[](){},: "sv.find(each) == std::string_view::npos) mask(index, index + 1);
      ++index;
    }
    return index;
  }

  size_t mask_plain(size_t start, size_t end, Secrecy secrecy) {
    const std::string_view value = between(start, end);
    const bool is_switch = value == "True" || value == "true" || value == "False" ||
                           value == "false" || value == "None";
    return is_switch || (secrecy != Secrecy::kSecret && is_number(value)) ? end : mask(start, end);
  }

  // The arguments up to the next flag, or just one.
  size_t mask_arguments(size_t end, bool takes_several, Secrecy secrecy) {
    do {
      if (end + 1 >= text_.size() || is_flag_at(end + 1)) break;
      end = mask_plain(end + 1, find_any("\0"sv, end + 1), secrecy);
    } while (takes_several);
    return end;
  }

  // The same in a list of literals, such as a command that Python prints.
  size_t mask_items(size_t end, bool takes_several) {
    do {
      const size_t quote = quote_at(skip(" ", end + 1));
      if (letter(end) != ',' || quote == 0 || is_flag_at(quote + 1)) break;
      end = mask_literal(quote);
    } while (takes_several);
    return end;
  }

  // The same in a shell's line. Prose may follow, so further words count only if they hold a digit.
  size_t mask_words(size_t end, Secrecy secrecy) {
    for (bool is_first = true; letter(end) == ' '; is_first = false) {
      const size_t start = skip(" ", end);
      const size_t stop = find_any(" \n\0"sv, start);
      const bool is_value = is_first || (is_name_letter(letter(start)) &&
                                         std::ranges::any_of(between(start, stop), is_digit));
      if (is_flag_at(start) || !is_value) break;
      end = is_quote(letter(start)) ? mask_literal(start) : mask_plain(start, stop, secrecy);
    }
    return end;
  }

  // What follows `name=` or `"name":`.
  size_t mask_assigned(size_t name_start, size_t name_end, size_t value, Secrecy secrecy) {
    if (const size_t quote = quote_at(value)) return mask_literal(quote);
    if ("[({"sv.find(letter(value)) != std::string_view::npos) return mask_collection(value);
    if (is_source_ && (open_quote_.empty() || is_quote(letter(name_end)))) return name_end;
    const std::string_view name = between(name_start, name_end);
    // These headers' values are several words, such as `Basic dXNlcg==`.
    const bool is_header = name.ends_with("uthorization") || name.ends_with("ookie");
    const bool is_in_path = letter(name_start - 1) == '/';
    const std::string_view ends = is_header ? "\n\"'\0"sv : is_in_path ? "/\0"sv : " \n&\0"sv;
    return mask_plain(value, find_any(ends, value), secrecy);
  }

  size_t mask_values(size_t start, size_t end, Secrecy secrecy) {
    const bool is_flag = letter(start) == '-';
    const bool is_telling = is_flag || secrecy != Secrecy::kIfAssigned;
    const bool is_argument = !is_source_ && letter(start - 1) == '\0';
    if (is_argument && letter(end) == '=') {
      return mask_plain(end + 1, find_any("\0"sv, end + 1), secrecy);
    }
    if (is_argument && letter(end) == '\0') {
      return is_telling ? mask_arguments(end, is_flag, secrecy) : end;
    }
    if (is_quote(letter(end)) && letter(end + 1) == ',') {
      return is_telling ? mask_items(end + 1, is_flag) : end;
    }
    // A folder's name in a list of paths.
    if (letter(start - 1) == '/' && letter(end) == ':') return end;
    const size_t sign = skip(" \"'\\]", end);
    const bool is_assigned = letter(sign) == '=' || letter(sign) == ':';
    if (is_assigned && letter(sign + 1) != letter(sign)) {
      return mask_assigned(start, end, skip(" ", sign + 1), secrecy);
    }
    return is_flag || between(start, end) == "Bearer" ? mask_words(end, secrecy) : end;
  }

  std::span<char> letters_;
  std::string_view text_;
  bool is_source_;
  // Of the literal that the search is inside, or empty. It is only to be trusted in source.
  std::string_view open_quote_;
};

}  // namespace

void mask_secrets(std::span<char> text) { Masker(text, false).run(); }

void mask_secrets_in_source(std::span<char> text) { Masker(text, true).run(); }

}  // namespace gpushim::common
