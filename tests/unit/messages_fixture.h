// A trace that ends in a Python exception, with facts about its host, and the verdict on it.
#pragma once

#include <gtest/gtest.h>

#include "shim/format/host_facts.h"
#include "tests/unit/trace_builder.h"
#include "tools/base/words.h"
#include "tools/diagnosis/job/report.h"

namespace gpushim {

namespace fact = format::fact;

class Messages : public testing::Test {
 protected:
  void found(const char* name, int64_t number, const char* text = "", const char* subject = "") {
    format::NoteRecord& note = trace->note(format::NoteKind::kHostFact, name, text);
    note.number = number;
    note.detail = trace->text(subject);
  }
  void installed(const char* package, const char* version) {
    found(fact::kPackage, 0, version, package);
  }
  void has_gpu(int32_t major, int32_t minor) {
    format::GpuRecord& gpu = trace->append<format::GpuRecord>();
    gpu.ordinal = gpus++;
    gpu.name = trace->text("Some GPU");
    gpu.capability_major = major;
    gpu.capability_minor = minor;
  }
  void loaded(const char* path, const char* version = "") {
    format::LibraryRecord& library = trace->append<format::LibraryRecord>();
    library.path = trace->text(path);
    library.version = trace->text(version);
  }

  // "cause/kind confidence", and then all that it says. The next call starts with a new trace.
  std::string answer(const std::string& error = "") {
    const size_t colon = error.find(": ");
    if (!error.empty()) trace->raise(error.substr(0, colon), error.substr(colon + 2));
    const Verdict verdict = build_report({trace->write()}).verdict;
    trace = std::make_unique<TraceBuilder>();
    gpus = 0;
    std::string text = fmt::format("{}/{} {}\n{}\n{}\n", verdict.id(), verdict.kind,
                                   confidence_name(verdict.confidence), verdict.summary,
                                   joined(verdict.evidence, "\n"));
    for (const Advice& advice : verdict.advice) text += advice.text + ' ' + advice.command + '\n';
    return text;
  }

  std::unique_ptr<TraceBuilder> trace = std::make_unique<TraceBuilder>();
  int32_t gpus = 0;
};

}  // namespace gpushim
