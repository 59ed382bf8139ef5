#include "shim/common/privacy.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <string>

namespace gpushim::common {
namespace {

// A bar stands for the zero byte that ends each argument.
std::string masked(std::string text, void (*mask)(std::span<char>) = mask_secrets) {
  std::replace(text.begin(), text.end(), '|', '\0');
  mask(text);
  std::replace(text.begin(), text.end(), '\0', '|');
  return text;
}

// Each secret lies between << and >>.
void expect_masked(const std::string& marked, void (*mask)(std::span<char>) = mask_secrets) {
  std::string plain;
  std::string expected;
  bool is_secret = false;
  for (size_t index = 0; index < marked.size(); ++index) {
    if (marked.compare(index, 2, is_secret ? ">>" : "<<") == 0) {
      is_secret = !is_secret;
      ++index;
    } else {
      plain += marked[index];
      expected += is_secret ? '*' : marked[index];
    }
  }
  EXPECT_EQ(masked(plain, mask), expected);
}

TEST(Privacy, MasksTheValueOfASecretsName) {
  for (const char* marked : {
           "python|--token|<<abc>>|--lr|1|",
           "--hf-token=<<abc>>|",
           "--apiKey|<<a b c>>|--next|",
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

TEST(Privacy, KnowsANameHoweverItIsSpelt) {
  for (const std::string name :
       {"api-keys", "secrets", "passwords", "OPENAI_API_KEY_2", "apikey2", "hf-token-value",
        "APIKey", "HF_TOKEN_WRITE", "secrets.openai", "wandb.key", "PGPASSWORD", "db-pass",
        "accessTokens", "aws_access_key_id", "client.secret.0", "slack_webhook_url"}) {
    expect_masked("--" + name + "|<<abc>>|<<def>>|--lr|1|");
    expect_masked("--opts|" + name + "|<<abc>>|lr|1|");
    expect_masked(name + "=<<abc>>|");
    expect_masked("['run', '--" + name + "', '<<abc>>', '<<def>>', '--lr', '1']");
    expect_masked("failed: ('" + name + "', '<<abc>>'), 'next'");
    expect_masked("{'" + name + "': b'<<abc>>', 'lr': 'low'}");
    expect_masked("{\"" + name + "\": [\"<<abc>>\", \"<<def>>\"], \"lr\": \"low\"}");
    expect_masked("ran --" + name + " <<abc>> <<d3f>> and failed");
  }
}

TEST(Privacy, MasksOnlyLiteralsInSource) {
  for (const char* marked : {
           "login(api_key=\"<<abc>>\", retries=3)",
           "keys = ['<<abc>>', other]",
           "run('curl -H \"X-Token: <<abc\"')>>",
           "connect(f'postgres://<<me:abc>>@db/{name}')",
           "out = attention(query=q, key=k, token=tokens[0])",
           "batch = {'token': token, 'secret': load()}",
           "# let's log in\nmagic('env', 'WANDB_API_KEY=<<abc')>>\nf(key=k)",
           "f(key=k)  # password: <<abc>>",
           "\"\"\"A 5\" disk.\"\"\"\nf(key=k)\nu = 'db password=<<abc>> x'",
           "folder = 'C:\\\\'; f(key=k, colour='#fff', password='''<<abc>>''')",
           "password = '''<<abc>>\n<<def>>'''\nf(key=k)",
           "if key == 'weight': modules = ['query', 'key', 'value']",
       }) {
    expect_masked(marked, mask_secrets_in_source);
  }
}

TEST(Privacy, MasksUsersInUrlsAndTokensKnownByTheirLook) {
  expect_masked("--db|postgres://<<me:p@ss>>@example.org/runs|");
  for (const std::string password : {"a/b", "a#b?c", "a b", "12/x", "a'b", "a@b/c@d"}) {
    expect_masked("--db|postgres://<<me:" + password + ">>@example.org/runs|--next|");
  }
  expect_masked("redis://<<:abc>>@example.org|");
  expect_masked("curl|-u|me:<<a b>>|example.org|");
  expect_masked("posting to https://hooks.example.org/<<services/T0/abc>> failed");
  expect_masked("https://example.org/<<api/webhooks/1/abc>>|");
  expect_masked("-----BEGIN PRIVATE KEY-----<<\nabc\n>>-----END");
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
           "--max_new_tokens=64|--tokens|4096|--eos-token|</s>|--text-key|body|--num-passes|2|",
           "--password-file|/run/db|--key-dim|64|--num_key_value_heads|8|--bypass|cache|",
           "--token-dropout|0.1|--hf-token|false|",
           "python|-u|train.py|-u|1000:1000|-u|C:/train.py|-u|pkg/cli:main|",
           "https://example.org:8443/org/model@main|tcp://node1:29500|me@example.org|",
           "hf_rms_norm_FP16_V2_128x64_TN",
           "_ZN5flash16compute_attn_keyILi64EEEvPf at::key::value",
           "",
       }) {
    EXPECT_EQ(masked(text), text);
  }
}

TEST(Privacy, OnlyEverTurnsLettersIntoAsterisks) {
  const std::array<std::string, 24> parts = {
      "[",  ",", "-u", "token", "b", "KEY-----", "|", "--", "key",    "=", ":", " ",
      "\"", "'", "\\", "://",   "@", "x",        "/", ".",  "Bearer", "-", "&", "cookie"};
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
}  // namespace gpushim::common
