#include "shim/common/privacy.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <string>

namespace gpushim::format {
namespace {

// A bar stands for the zero byte that ends each argument.
std::string masked(std::string text) {
  std::replace(text.begin(), text.end(), '|', '\0');
  mask_secrets(text);
  std::replace(text.begin(), text.end(), '\0', '|');
  return text;
}

// The secret is what lies between << and >>.
void expect_masked(const std::string& marked) {
  const size_t start = marked.find("<<");
  const size_t end = marked.find(">>");
  const std::string before = marked.substr(0, start);
  const std::string secret = marked.substr(start + 2, end - start - 2);
  const std::string after = marked.substr(end + 2);
  EXPECT_EQ(masked(before + secret + after), before + std::string(secret.size(), '*') + after);
}

TEST(Privacy, MasksTheValueOfASecretsName) {
  for (const char* marked : {
           "python|--token|<<abc>>|--lr|1|",
           "--hf-token=<<abc>>|",
           "--apiKey|<<a b c>>|next|",
           "--DB_PASSWORD=<<a b&c>>|next|",
           "--password|<<-abc>>|",
           "--pass|<<abc>>|",
           "--wandb.api_key|<<abc>>|",
           "+db.password=<<a&b c>>|",
           "env|AWS_SECRET_ACCESS_KEY=<<a/b+c>>|python|",
           "sh|-c|HF_TOKEN=<<abc>>|",
           "sh|-c|cd x; train --token <<abc>> --lr 1|",
           "-c|login(token = '<<a b>>')|",
           "-c|os.environ['HF_TOKEN'] = \"<<a\\\"b>>\"|",
           R"(--config|{"api_key": "<<abc>>", "lr": 1}|)",
           "-H|Authorization: <<Basic dXNlcg==>>|",
           "-H|Cookie: <<a=1; b=2>>|",
           "401 for Bearer <<abc>> at 12:00",
           "https://example.org/x?sv=1&sig=<<abc%3D>>&se=2|",
           "--token|<<cut short>>",
       }) {
    expect_masked(marked);
  }
}

TEST(Privacy, MasksUsersInUrlsAndTokensKnownByTheirLook) {
  expect_masked("--db|postgres://<<me:p@ss>>@example.org/runs|");
  expect_masked("git+https://<<abc>>@example.org|");
  // Made in parts, so that no scanner takes this file for a leak.
  for (const std::string prefix : {"hf_", "ghp_", "sk-", "AKIA"}) {
    expect_masked("login|<<" + prefix + "ABCDEFGH12345678abcdefgh>>|next|");
  }
}

TEST(Privacy, LeavesOrdinaryCommandsAlone) {
  for (const char* text : {
           "python|train.py|--max-tokens|512|--tokenizer|gpt2|--keyframes=3|",
           "--use_auth_token|--epochs|3|--auth|-v|",
           "hf_model_for_long_documents|sk-learn-style-preprocessing|",
           "s3://bucket/key|https://example.org/@me|me@example.org|",
           "/opt/monkey:/usr/lib",
           "KeyError: 'label'",
           "",
       }) {
    EXPECT_EQ(masked(text), text);
  }
}

TEST(Privacy, OnlyEverTurnsLettersIntoAsterisks) {
  const std::array<std::string, 18> parts = {"|",  "--", "key",    "=",   ":", " ",
                                             "\"", "'",  "\\",     "://", "@", "x",
                                             "/",  ".",  "Bearer", "-",   "&", "cookie"};
  std::mt19937 random(1);
  for (int round = 0; round < 20000; ++round) {
    std::string text;
    for (size_t count = random() % 9; count > 0; --count) text += parts[random() % parts.size()];
    // What follows the text must be neither read as part of it nor written.
    std::string buffer = text + "=tail";
    std::replace(buffer.begin(), buffer.end(), '|', '\0');
    mask_secrets({buffer.data(), text.size()});
    ASSERT_TRUE(buffer.ends_with("=tail")) << text;
    for (size_t index = 0; index < text.size(); ++index) {
      ASSERT_TRUE(text[index] == '|' ? buffer[index] == '\0'
                                     : buffer[index] == text[index] || buffer[index] == '*')
          << text;
    }
  }
}

TEST(Privacy, RecordsVariablesOnlyByTheirWholeName) {
  for (const char* name : {"CUDA_VISIBLE_DEVICES", "RANK", "CONDA_PREFIX", "GPUSHIM_LIMIT",
                           "XLA_PYTHON_CLIENT_PREALLOCATE"}) {
    EXPECT_TRUE(is_recorded_variable(name)) << name;
  }
  for (const char* name : {"HF_TOKEN", "TF_TOKEN_example", "CUDA", "PATH", "GPUSHIM_TOKEN", ""}) {
    EXPECT_FALSE(is_recorded_variable(name)) << name;
  }
}

}  // namespace
}  // namespace gpushim::format
