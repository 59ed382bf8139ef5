#include "tools/trace/xids.h"

namespace gpushim {
namespace {

struct Xid {
  int32_t number;
  const char* meaning;
  const char* next_step;
  const char* cause = "";
};

constexpr Xid kXids[] = {
    {13, "A GPU kernel crashed, nearly always from a software bug.",
     "Find the kernel with `gpushim run`. Suspect the GPU only if many programs get this.",
     "kernel-fault"},
    {31, "A GPU kernel accessed an invalid address, nearly always from a software bug.",
     "Find the kernel with `gpushim run`. Suspect the GPU only if many programs get this.",
     "kernel-fault"},
    {43, "The GPU stopped one program's work after a crash. The GPU is healthy.",
     "Look for that program's error.", "kernel-fault"},
    {45, "The driver cleaned up after a program that was killed, or after another Xid.",
     "Look for an earlier Xid."},
    {48, "The GPU's memory had an uncorrectable hardware (ECC) error.",
     "Reset the GPU, and have it replaced if the error returns.", "hardware"},
    {62, "One of the GPU's internal controllers halted.", "Reset the GPU, and check its cooling.",
     "hardware"},
    {63, "The GPU set aside a bad row of its memory.",
     "Reset the GPU when it is idle, so that this takes effect."},
    {64, "The GPU could not set aside a bad row of its memory.", "Take the GPU out of service.",
     "hardware"},
    {74, "An NVLink between GPUs failed.",
     "Reset the GPUs, and have the link checked if the error returns.", "hardware"},
    {79,
     "The GPU fell off the PCIe bus, usually from a problem with power, cooling, or its slot or "
     "riser.",
     "Reboot. Check its power supply, cables, seating and temperature, and try a lower power "
     "limit, with `nvidia-smi -pl`.",
     "hardware"},
    {92, "The GPU's memory is having many errors that ECC can correct.", "Have the GPU tested."},
    {94, "The GPU's memory had an error, which affected only the programs using it.",
     "Restart the job, and reset the GPU when it is idle.", "hardware"},
    {95, "The GPU's memory had an error that may affect every program using it.",
     "Reset the GPU before any other job runs, and have it replaced if the error returns.",
     "hardware"},
    {119, "The GPU's firmware, GSP, stopped responding.",
     "Reset the GPU or reboot, and upgrade the driver.", "hardware"},
    {120, "The GPU's firmware, GSP, failed.", "Reset the GPU or reboot, and upgrade the driver.",
     "hardware"},
    {140, "The GPU's memory had an error that the driver could not recover from.",
     "Reset the GPU, and have it replaced if the error returns.", "hardware"},
};

}  // namespace

std::vector<KnownError> xid_rows() {
  std::vector<KnownError> all;
  for (const Xid& xid : kXids) {
    const std::string name = "Xid " + std::to_string(xid.number);
    all.push_back({"Xid", {name}, {xid.number}, "", xid.meaning, xid.next_step, xid.cause});
  }
  return all;
}

}  // namespace gpushim
