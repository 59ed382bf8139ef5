// Sources, all under https://docs.nvidia.com:
//   PTX, driver branches and each GPU's first CUDA: the table "PTX Release History" in
//     /cuda/parallel-thread-execution, and "CUDA Toolkit and Corresponding Driver Versions" in
//     /cuda/cuda-toolkit-release-notes
//   Dropped GPUs, and minor version compatibility: the same release notes
//   cuDNN: the support matrix of each release, under /deeplearning/cudnn
#include "tools/facts/versions.h"

#include <algorithm>
#include <charconv>

#include "tools/base/words.h"

namespace gpushim {
namespace {

struct Release {
  Version cuda;
  uint32_t driver_branch;
  Version ptx;
};

// There was no toolkit 12.7, but its driver reports that version.
constexpr Release kReleases[] = {
    {{9, 0}, 384, {6, 0}},  {{9, 1}, 390, {6, 1}},  {{9, 2}, 396, {6, 2}},  {{10, 0}, 410, {6, 3}},
    {{10, 1}, 418, {6, 4}}, {{10, 2}, 440, {6, 5}}, {{11, 0}, 450, {7, 0}}, {{11, 1}, 455, {7, 1}},
    {{11, 2}, 460, {7, 2}}, {{11, 3}, 465, {7, 3}}, {{11, 4}, 470, {7, 4}}, {{11, 5}, 495, {7, 5}},
    {{11, 6}, 510, {7, 6}}, {{11, 7}, 515, {7, 7}}, {{11, 8}, 520, {7, 8}}, {{12, 0}, 525, {8, 0}},
    {{12, 1}, 530, {8, 1}}, {{12, 2}, 535, {8, 2}}, {{12, 3}, 545, {8, 3}}, {{12, 4}, 550, {8, 4}},
    {{12, 5}, 555, {8, 5}}, {{12, 6}, 560, {8, 5}}, {{12, 7}, 565, {8, 6}}, {{12, 8}, 570, {8, 7}},
    {{12, 9}, 575, {8, 8}}, {{13, 0}, 580, {9, 0}}, {{13, 1}, 590, {9, 1}}, {{13, 2}, 595, {9, 2}},
};

constexpr std::nullopt_t kNone = std::nullopt;
using V = Version;

// Jetson boards (3.2, 5.3, 6.2, 7.2, 8.7, 10.1, 11.0) get builds of their own, with JetPack.
constexpr Architecture kGpus[] = {
    {{3, 0}, "Kepler", {4, 2}, {4, 2}, V{11, 0}, kNone},
    {{3, 2}, "Kepler", {6, 0}, {6, 0}, V{11, 0}, kNone},
    {{3, 5}, "Kepler", {5, 0}, {4, 2}, V{12, 0}, kNone},
    {{3, 7}, "Kepler", {6, 5}, {4, 2}, V{12, 0}, kNone},
    {{5, 0}, "Maxwell", {6, 0}, {6, 0}, V{13, 0}, kNone},
    {{5, 2}, "Maxwell", {6, 5}, {6, 0}, V{13, 0}, kNone},
    {{5, 3}, "Maxwell", {7, 0}, {7, 0}, V{13, 0}, kNone},
    {{6, 0}, "Pascal", {8, 0}, {8, 0}, V{13, 0}, kNone},
    {{6, 1}, "Pascal", {8, 0}, {8, 0}, V{13, 0}, kNone},
    {{6, 2}, "Pascal", {8, 0}, {8, 0}, V{13, 0}, kNone},
    {{7, 0}, "Volta", {9, 0}, {9, 0}, V{13, 0}, V{7, 0}},
    {{7, 2}, "Volta", {9, 1}, {9, 1}, V{13, 0}, kNone},
    {{7, 5}, "Turing", {10, 0}, {9, 0}, kNone, V{7, 0}},
    {{8, 0}, "Ampere", {11, 0}, {11, 0}, kNone, V{8, 0}},
    {{8, 6}, "Ampere", {11, 1}, {11, 0}, kNone, V{8, 0}},
    {{8, 7}, "Ampere", {11, 4}, {11, 4}, kNone, kNone},
    {{8, 9}, "Ada", {11, 8}, {11, 0}, kNone, V{8, 0}},
    {{9, 0}, "Hopper", {11, 8}, {11, 8}, kNone, V{8, 6}},
    {{10, 0}, "Blackwell", {12, 8}, {12, 8}, kNone, V{9, 7}},
    {{10, 1}, "Blackwell", {12, 8}, {12, 8}, kNone, kNone},
    {{10, 3}, "Blackwell", {12, 9}, {12, 8}, kNone, V{9, 7}},
    {{11, 0}, "Blackwell", {13, 0}, {13, 0}, kNone, kNone},
    {{12, 0}, "Blackwell", {12, 8}, {12, 8}, kNone, V{9, 7}},
    {{12, 1}, "Blackwell", {12, 9}, {12, 8}, kNone, V{9, 7}},
};

template <typename Row, size_t kCount>
const Row* find_row(const Row (&rows)[kCount], Version Row::*column, Version wanted) {
  const Row* row = std::ranges::find(rows, wanted, column);
  return row != std::end(rows) ? row : nullptr;
}

}  // namespace

std::string Version::text() const { return std::to_string(major) + '.' + std::to_string(minor); }

std::optional<Version> parse_version(std::string_view text) {
  Version version;
  const char* end = text.data() + text.size();
  const auto [next, error] = std::from_chars(text.data(), end, version.major);
  if (error != std::errc{}) return std::nullopt;
  if (next != end && *next == '.') std::from_chars(next + 1, end, version.minor);
  return version;
}

std::string_view version_in_name(std::string_view path) {
  const std::string_view name = base_name(path);
  if (const size_t at = name.find(".so."); at != std::string_view::npos) return name.substr(at + 4);
  const size_t at = name.find("64_");
  if (at == std::string_view::npos) return {};
  const std::string_view rest = name.substr(at + 3);
  return rest.substr(0, rest.find_first_not_of("0123456789"));
}

bool may_be_same_release(std::string_view one, std::string_view other) {
  if (one.size() > other.size()) std::swap(one, other);
  return other.starts_with(one) && (other.size() == one.size() || other[one.size()] == '.');
}

const Architecture* find_architecture(Version capability) {
  return find_row(kGpus, &Architecture::capability, capability);
}

std::optional<uint32_t> driver_branch_of(Version cuda) {
  const Release* release = find_row(kReleases, &Release::cuda, cuda);
  return release != nullptr ? std::optional(release->driver_branch) : std::nullopt;
}

std::optional<uint32_t> oldest_driver_branch_for(Version cuda) {
  return driver_branch_of(cuda.major >= 11 ? Version{cuda.major, 0} : cuda);
}

std::optional<Version> newest_ptx_of(Version cuda) {
  const Release* release = find_row(kReleases, &Release::cuda, cuda);
  return release != nullptr ? std::optional(release->ptx) : std::nullopt;
}

std::optional<Version> first_cuda_for_ptx(Version ptx) {
  const Release* release = find_row(kReleases, &Release::ptx, ptx);
  return release != nullptr ? std::optional(release->cuda) : std::nullopt;
}

}  // namespace gpushim
