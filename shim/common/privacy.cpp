#include "shim/common/privacy.h"

#include "shim/common/settings.h"

namespace gpushim::common {
namespace {

// Whole names, since prefixes are shared: Terraform keeps its tokens under TF_.
constexpr std::string_view kVariables =
    " CONDA_PREFIX CUBLAS_WORKSPACE_CONFIG CUDA_CACHE_DISABLE CUDA_CACHE_MAXSIZE CUDA_CACHE_PATH"
    " CUDA_DEVICE_ORDER CUDA_FORCE_PTX_JIT CUDA_HOME CUDA_LAUNCH_BLOCKING CUDA_MODULE_LOADING"
    " CUDA_PATH CUDA_VISIBLE_DEVICES JAX_PLATFORMS LD_LIBRARY_PATH LD_PRELOAD LOCAL_RANK"
    " MV2_COMM_WORLD_RANK MV2_COMM_WORLD_SIZE NVIDIA_DRIVER_CAPABILITIES NVIDIA_VISIBLE_DEVICES"
    " OMPI_COMM_WORLD_LOCAL_RANK OMPI_COMM_WORLD_RANK OMPI_COMM_WORLD_SIZE PMIX_RANK PMI_RANK"
    " PMI_SIZE PYTORCH_ALLOC_CONF PYTORCH_CUDA_ALLOC_CONF RANK SLURM_JOB_ID SLURM_LOCALID"
    " SLURM_NTASKS SLURM_PROCID SLURM_STEP_ID SLURM_STEP_NUM_TASKS"
    " TF_DEVICE_MIN_SYS_MEMORY_IN_MB TF_FORCE_GPU_ALLOW_GROWTH TF_GPU_ALLOCATOR"
    " TORCHELASTIC_RESTART_COUNT TORCHELASTIC_RUN_ID VIRTUAL_ENV WORLD_SIZE WSL_DISTRO_NAME"
    " XLA_CLIENT_MEM_FRACTION XLA_PYTHON_CLIENT_ALLOCATOR XLA_PYTHON_CLIENT_MEM_FRACTION"
    " XLA_PYTHON_CLIENT_PREALLOCATE ";

}  // namespace

bool is_recorded_variable(std::string_view name) {
  if (find_setting(name) != nullptr) return true;
  for (size_t at = kVariables.find(name, 1); !name.empty() && at < kVariables.size() - name.size();
       at = kVariables.find(name, at + 1)) {
    if (kVariables[at - 1] == ' ' && kVariables[at + name.size()] == ' ') return true;
  }
  return false;
}

}  // namespace gpushim::common
