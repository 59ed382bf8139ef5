// The variables through which launchers tell a process its place in a distributed job.
#pragma once

#include <array>

namespace gpushim::common {

// Carries the name that `gpushim run` made up, which holds even for a launcher's ranks.
inline constexpr const char* kChosenRunVariable = "_GPUSHIM_CHOSEN_RUN";

struct Launcher {
  const char* name;
  const char* rank;
  const char* size;
};

// The nearest to the process comes first: torchrun and mpirun may themselves run under Slurm.
// Slurm gives a batch script a rank too, but only a step has this size.
inline constexpr std::array<Launcher, 6> kLaunchers = {{
    {"torchrun", "RANK", "WORLD_SIZE"},
    {"mpirun", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    {"mpirun", "MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"},
    {"mpirun", "PMI_RANK", "PMI_SIZE"},
    {"srun", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
    {"mpirun", "PMIX_RANK", ""},
}};

}  // namespace gpushim::common
