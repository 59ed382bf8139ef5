#include "shim/common/secret_names.h"

#include <algorithm>
#include <array>

namespace gpushim::common {
namespace {

// Each list has a space around every word.

// These mean a secret wherever they stand in a name.
constexpr std::string_view kSecretWords =
    " password passwd passphrase pwd secret credential cred apikey authorization cookie webhook ";
// These mean one at the end of a name, or after a word that says whose it is.
constexpr std::string_view kDoubtfulWords = " token key pass pw auth bearer sig signature ";
constexpr std::string_view kOwners =
    " access anthropic api auth aws azure bearer bot client comet db encryption gh github gitlab hf"
    " hub huggingface license master mlflow neptune ngc oauth openai private refresh session "
    "signing"
    " slack ssh wandb ";
// Before a doubtful word, these make it part of a model or a data set.
constexpr std::string_view kOrdinaryKinds =
    " audio backward bos cache cls column data end eos first forward group image input label last"
    " mask max metric min missing n new num output pad partition per primary prompt second sep"
    " single sort special start stop target text total two unexpected unk use ";
// At the end of a name, these make it something about a secret and not the secret itself.
constexpr std::string_view kOrdinaryEndings =
    " count dim dir enabled env field file header json len length limit method mode name path py"
    " size so timeout txt type var yaml yml ";
// Words run together, as in PGPASSWORD and hftoken, end with one of these.
constexpr std::array<std::string_view, 8> kJoinedEndings = {
    "password", "passwd", "secret", "token", "accesskey", "apikey", "privatekey", "secretkey"};

bool is_lower(char letter) { return letter >= 'a' && letter <= 'z'; }
bool is_upper(char letter) { return letter >= 'A' && letter <= 'Z'; }

// One word of a name, in lower case and between spaces. A long one keeps its end.
class Word {
 public:
  Word() = default;
  explicit Word(std::string_view typed) {
    typed.remove_prefix(typed.size() - std::min(typed.size(), letters_.size() - 2));
    letters_.fill(' ');
    for (const char letter : typed) letters_[++size_] = static_cast<char>(letter | ('a' ^ 'A'));
  }

  bool empty() const { return size_ == 0; }
  bool is_plural() const { return text().ends_with('s') && !text().ends_with("ss"); }
  std::string_view text() const { return {letters_.data() + 1, size_}; }

  Word singular() const { return is_plural() ? Word({letters_.data() + 1, size_ - 1}) : *this; }

  bool is_in(std::string_view list) const {
    return !empty() && list.find({letters_.data(), size_ + 2}) != std::string_view::npos;
  }

 private:
  std::array<char, 24> letters_{};
  size_t size_ = 0;
};

// Words end at anything but a letter, and where a capital follows a small letter.
Word take_word(std::string_view& name) {
  while (!name.empty() && !is_lower(name[0]) && !is_upper(name[0])) name.remove_prefix(1);
  size_t size = 0;
  while (size < name.size() && is_upper(name[size])) ++size;
  // The K of APIKey begins a word.
  if (size > 1 && size + 1 < name.size() && is_lower(name[size]) && is_lower(name[size + 1])) {
    --size;
  } else {
    while (size < name.size() && is_lower(name[size])) ++size;
  }
  const Word word({name.data(), size});
  name.remove_prefix(size);
  return word;
}

bool is_secret_word(const Word& word) {
  return word.singular().is_in(kSecretWords) ||
         std::ranges::any_of(kJoinedEndings, [&](std::string_view ending) {
           return word.text().size() > ending.size() && word.text().ends_with(ending);
         });
}

}  // namespace

Secrecy secrecy_of(std::string_view name) {
  bool has_secret_word = false;
  Word before;
  Word last;
  for (Word word = take_word(name); !word.empty(); word = take_word(name)) {
    const bool is_owned = word.singular().is_in(kDoubtfulWords) && last.is_in(kOwners);
    has_secret_word |= is_secret_word(word) || is_owned;
    if (word.text() == "value") continue;
    before = last;
    last = word;
  }
  if (last.singular().is_in(kOrdinaryEndings)) return Secrecy::kNone;
  if (has_secret_word) return Secrecy::kSecret;
  if (!last.singular().is_in(kDoubtfulWords) || before.is_in(kOrdinaryKinds)) return Secrecy::kNone;
  if (before.empty() && last.singular().text() == "key") return Secrecy::kIfAssigned;
  return last.is_plural() ? Secrecy::kUnlessNumber : Secrecy::kSecret;
}

}  // namespace gpushim::common
