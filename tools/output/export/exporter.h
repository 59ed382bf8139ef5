// Writes traces in other tools' formats, one trace at a time.
#pragma once

#include <memory>
#include <ostream>

#include "tools/facts/process.h"

namespace gpushim {

struct Exported {
  const Trace& trace;
  TraceSymbols& symbols;
  const Process& process;
  // Counts from 1. Pids repeat between hosts.
  size_t number;
};

class Exporter {
 public:
  virtual ~Exporter() = default;
  virtual void add(const Exported& each) = 0;
  // Called once, after at least one trace.
  virtual void finish() {}
};

// What the number after a folded stack counts.
enum class Weight { kLaunches, kBytesAtPeak, kBytesAtFailure, kBytesAtEnd };

std::unique_ptr<Exporter> perfetto_exporter(std::ostream& out);
std::unique_ptr<Exporter> json_lines_exporter(std::ostream& out);
std::unique_ptr<Exporter> folded_exporter(std::ostream& out, Weight weight);

}  // namespace gpushim
