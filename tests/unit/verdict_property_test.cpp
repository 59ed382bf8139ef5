// What must hold of the verdict on any job. RC_PARAMS='seed=N max_success=M' tries others.
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <deque>
#include <nlohmann/json.hpp>
#include <sstream>

#include "tests/unit/trace_builder.h"
#include "tools/base/words.h"
#include "tools/output/html/html.h"
#include "tools/output/json/json.h"
#include "tools/output/text/text.h"

namespace gpushim {
namespace {

using format::Ending;
using Act = void (*)(TraceBuilder&);

format::Stacks line(TraceBuilder& trace, uint32_t number) {
  return trace.python_stack({{"train.py", number, "step"}});
}

const Act kEndings[] = {
    [](auto& it) { it.end(Ending::kExited, 0); },
    [](auto& it) { it.end(Ending::kExited, 1); },
    [](auto& it) { it.end(Ending::kSignalled, 9); },
    [](auto& it) { it.end(Ending::kSignalled, 15); },
    [](auto& it) { it.end(Ending::kSignalled, 11); },
    [](auto& it) { it.end(Ending::kUnrecorded); },
    [](auto& it) { it.raise("KeyError", "'num_gpus'"); },
    [](auto& it) { it.raise("ConnectionResetError", "[Errno 104] Connection reset by peer"); },
    [](auto& it) { it.raise("RuntimeError", "Connection closed by peer [10.0.0.1]"); },
    [](auto& it) {
      it.launch("gather", line(it, 20));
      it.fault("cuCtxSynchronize", 700, line(it, 21));
      it.raise("RuntimeError", "CUDA error: an illegal memory access was encountered");
    },
    [](auto& it) {
      it.hold("PyTorch", 15 * kGib);
      it.run_out(2 * kGib, kGib, line(it, 30));
      it.raise("OutOfMemoryError", "CUDA out of memory. Tried to allocate 2.00 GiB.");
    },
    [](auto& it) {
      it.note(format::NoteKind::kGrownPool, "XLA", "");
      it.hold("XLA", 2 * kGib);
      it.raise("XlaRuntimeError", "Out of memory while trying to allocate 1.00GiB.");
    },
    [](auto& it) {
      it.fail("cuLaunchKernel", 1, line(it, 40)).kind = format::EventKind::kLaunch;
      it.end(Ending::kExited, 1);
    },
    [](auto& it) {
      it.note(format::NoteKind::kLoadFailure, "libcudnn.so.9", "libcudnn.so.9: file too short");
      it.raise("OSError", "libcudnn.so.9: file too short");
    },
    [](auto& it) {
      it.fail("cuStreamCreate", 304, line(it, 50));
      it.end(Ending::kSignalled, 6);
    },
};

const Act kRecoveredErrors[] = {
    [](auto& it) { it.fail("cuGetProcAddress_v2", 500); },
    [](auto& it) { it.fail("cuImportExternalMemory", 999); },
    [](auto& it) { it.fail("cuModuleLoadData", 209); },
    [](auto& it) { it.run_out(100 * kGib, 16 * kGib); },
    [](auto& it) {
      it.launch("trial");
      it.fault("cuCtxSynchronize", 700);
      it.reset_context();
    },
};

const Act kEarlierExceptions[] = {
    [](auto& it) { it.show_at_prompt("NameError", "name 'tpyo' is not defined"); },
    [](auto& it) { it.show_at_prompt("RuntimeError", "No CUDA GPUs are available"); },
    [](auto& it) { it.show_at_prompt("RuntimeError", "Connection closed by peer [10.0.0.1]"); },
    [](auto& it) { it.show_at_prompt("RuntimeError", "no kernel image is available"); },
};

enum Shape { kRanks, kParentAndChildren, kCommands };

// At a small size, the generator would keep to the first few.
size_t any_below(size_t end) { return *rc::gen::resize(100, rc::gen::inRange<size_t>(0, end)); }

struct Plan {
  size_t shape = any_below(3);
  // An index in kEndings, and the seconds that it lasts beyond the first two minutes.
  std::vector<std::pair<size_t, size_t>> processes{1 + any_below(4)};

  Plan() {
    for (auto& each : processes) each = {any_below(std::size(kEndings)), any_below(4)};
  }
};

class Traces {
 public:
  // The process with that index begins with the act.
  explicit Traces(const Plan& plan, size_t index = 0, Act act = nullptr) {
    for (const auto& [ending, seconds] : plan.processes) {
      const auto number = static_cast<uint32_t>(traces_.size());
      TraceBuilder& trace = add(plan.shape == kCommands ? 200 * number : 0);
      if (plan.shape == kParentAndChildren && number != 0) trace.process.parent_pid = 100;
      if (plan.shape == kRanks) {
        trace.process.host = trace.text("node" + std::to_string(number / 2));
        trace.variable("RANK", std::to_string(number));
        trace.variable("WORLD_SIZE", "4");
      }
      const format::Time began = trace.now;
      if (act != nullptr && number == index) act(trace);
      trace.now = began + (120 + seconds) * kSecond;
      trace.launch("step", line(trace, 10));
      trace.synchronize_context();
      kEndings[ending](trace);
    }
  }

  TraceBuilder& add(uint64_t seconds_late) {
    TraceBuilder& trace = traces_.emplace_back();
    trace.process.pid = 99 + static_cast<uint32_t>(traces_.size());
    trace.process.started_unix_ns += seconds_late * kSecond;
    return trace;
  }

  std::vector<std::string> paths() const {
    std::vector<std::string> written;
    for (const TraceBuilder& trace : traces_) written.push_back(trace.write());
    return written;
  }

  // With whose it is, unless that is only the busiest of a healthy job.
  std::string cause() const {
    const Report report = build_report(paths());
    const uint32_t pid = report.verdict.is_healthy() ? 0 : report.subject().pid;
    return std::string(report.verdict.id()) + " in " + std::to_string(pid);
  }

 private:
  std::deque<TraceBuilder> traces_;
};

void check(void (*property)()) {
  setenv("RC_PARAMS", "seed=1 max_success=100", 0);
  EXPECT_TRUE(rc::check([=] { property(); }));
}

std::string json_of(const Report& report) {
  std::ostringstream out;
  write_json(report, out);
  return out.str();
}

std::string words_of(const std::string& text) {
  std::istringstream words(text);
  return joined({std::istream_iterator<std::string>(words), {}}, " ");
}

// The page's data is lines of JSON, and {"$": n} stands for line n.
nlohmann::json resolved(nlohmann::json value, const std::vector<std::string>& lines) {
  if (value.contains("$")) value = nlohmann::json::parse(lines.at(value.at("$")));
  if (!value.is_structured()) return value;
  for (nlohmann::json& part : value) part = resolved(part, lines);
  return value;
}

TEST(AnyJob, KeepsItsCauseBesideAHealthyProcess) {
  check([] {
    Traces run{Plan()};
    const std::string cause = run.cause();
    TraceBuilder& healthy = run.add(any_below(800));
    healthy.now += any_below(800) * kSecond;
    // The same command would be a retry.
    healthy.set_arguments({"python", "monitor.py"});
    healthy.launch("monitor");
    healthy.end(Ending::kExited, 0);
    RC_ASSERT(run.cause() == cause);
  });
}

TEST(AnyJob, KeepsItsCauseAfterAnErrorThatWasRecoveredFrom) {
  check([] {
    const Plan plan;
    const Act error = kRecoveredErrors[any_below(std::size(kRecoveredErrors))];
    RC_ASSERT(Traces(plan, any_below(plan.processes.size()), error).cause() ==
              Traces(plan).cause());
  });
}

TEST(AnyJob, KeepsItsCauseAfterAnExceptionThatEndedNothing) {
  check([] {
    const Plan plan;
    const Act exception = kEarlierExceptions[any_below(std::size(kEarlierExceptions))];
    RC_ASSERT(Traces(plan, any_below(plan.processes.size()), exception).cause() ==
              Traces(plan).cause());
  });
}

TEST(AnyJob, HasOneReportInAnyOrderOfItsTraces) {
  check([] {
    const Traces run{Plan()};
    std::vector<std::string> paths = run.paths();
    const std::string report = json_of(build_report(paths));
    for (size_t left = paths.size(); left > 1; --left)
      std::swap(paths[left - 1], paths[any_below(left)]);
    RC_ASSERT(json_of(build_report(paths)) == report);
  });
}

// The advice is read straight after the summary, before any evidence.
TEST(AnyJob, ThatFailedIsToldWhatToDo) {
  check([] {
    const Traces run{Plan()};
    const Report report = build_report(run.paths());
    if (report.verdict.is_healthy()) return;
    RC_ASSERT(!report.verdict.advice.empty());
    for (const char* lead : {"Or ", "It ", "That ", "Its "})
      RC_ASSERT(!report.verdict.advice[0].text.starts_with(lead));
  });
}

TEST(AnyJob, HasOneAnswerInTextHtmlAndJson) {
  check([] {
    const Traces run{Plan()};
    const Report report = build_report(run.paths());
    std::ostringstream written;
    write_text(report, {}, written);
    const std::string text = words_of(written.str());
    written.str("");
    write_html(report, written);
    const std::string html = written.str();
    const size_t start = html.find('{', html.find("application/json"));
    const auto data = split(html.substr(start, html.find("</script>", start) - start), '\n');
    const nlohmann::json page = resolved(nlohmann::json::parse(data.back()).at("verdict"), data);
    const nlohmann::json verdict = nlohmann::json::parse(json_of(report)).at("verdict");

    for (const char* member :
         {"cause", "confidence", "summary", "evidence", "ruled_out", "alternatives"}) {
      RC_ASSERT(page.at(member).dump() == verdict.at(member).dump());
    }
    std::vector<std::string> sentences = {verdict.at("summary")};
    for (const char* list : {"evidence", "ruled_out", "advice"}) {
      for (const auto& sentence : verdict.at(list)) sentences.push_back(sentence);
    }
    for (const auto& each : verdict.at("alternatives")) sentences.push_back(each.at("summary"));
    for (const std::string& sentence : sentences) RC_ASSERT(contains(text, words_of(sentence)));

    const std::string place = page.at("location").at("line").at("place");
    const nlohmann::json& location = verdict.at("location");
    RC_ASSERT(location.is_null() == place.empty());
    if (place.empty()) return;
    RC_ASSERT(place.starts_with(location.at("file").get<std::string>() + ':' +
                                location.at("line").dump()));
    RC_ASSERT(contains(text, words_of(verdict.at("summary")) + " Where " + place));
  });
}

}  // namespace
}  // namespace gpushim
