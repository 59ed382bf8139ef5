// What several rules say about the driver, NVIDIA's libraries and their handles.
#pragma once

#include "tools/diagnosis/rules/case.h"
#include "tools/diagnosis/rules/versions.h"

namespace gpushim {

using common::LibraryFamily;

std::string_view folder_of(std::string_view path);
Version capability_of(const Gpu& gpu);
// "GPU 0 (NVIDIA A100, compute capability 8.0)".
std::string card_text(const Process& process, std::optional<int32_t> device);

// The sentence "The driver is PATH, for CUDA 12.9.", as far as those are known.
std::vector<std::string> driver_evidence(const Process& process);
// A sentence for each folder and version that the family's files came from; null for every family.
std::vector<std::string> library_evidence(const Process& process, const LibraryFamily* family);
// ", because FILE is linked to it", ", asked for at PLACE", or nothing.
std::string origin_text(const Process& process, const Library& library);

// The fatal error, if it is the failure of a library's handle.
const Error* failed_handle(const Case& facts);
// The status, the free memory and the driver's error inside. Nothing unless a handle failed.
std::vector<std::string> handle_evidence(const Case& facts);
// Whether the trace shows that the failed handle had, or lacked, the memory that it needs. Both may
// be false.
bool handle_had_memory(const Case& facts);
bool handle_lacked_memory(const Case& facts);
// Says so if it had.
void rule_out_memory(const Case& facts, Verdict& verdict);

// Whether the family is named by the failed handle, the call that crashed, or Python's exception.
bool is_implicated(const Case& facts, const LibraryFamily& family);
// Whether any work, load or handle succeeded after that time.
bool went_on_after(const Case& facts, format::Time time);
// How surely a load that failed is what ended the process. Most are harmless probes.
std::optional<Confidence> blame_load(const Case& facts, const Load& load);

// The rerun with that file's folder taken off LD_LIBRARY_PATH, if it is on it.
std::optional<std::string> rerun_without_folder_of(const Case& facts, std::string_view path);

inline void append(std::vector<std::string>& sentences, const std::vector<std::string>& more) {
  sentences.insert(sentences.end(), more.begin(), more.end());
}

}  // namespace gpushim
