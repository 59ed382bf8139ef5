// After a change here, `make manual` rewrites docs/causes.md.
#include "tools/diagnosis/cause_table.h"

#include <algorithm>

namespace gpushim {
namespace {

using enum Shows;
using enum Stage;

constexpr std::string_view kHandleFailed = "Could not create cudnn handle";

const CauseRow kRows[] = {
    {.cause = Cause::kHardware,
     .title = "Hardware error",
     .explained = {Cause::kKernelFault, Cause::kWatchdog, Cause::kNoDevice, "device-unavailable"},
     .messages = {"uncorrectable ECC error encountered", "uncorrectable NVLink error detected"},
     .meaning = "The GPU's memory (ECC, error 214) or an NVLink (220) failed; 226 and 911 are only "
                "`likely`. Identify the GPU by UUID or PCI address: CUDA and `nvidia-smi` number "
                "GPUs differently.",
     .fix = "Check `dmesg` for driver errors (Xid), and reset the GPU. Replace it if the error "
            "returns.",
     .kinds = {{"xid",
                "The system log has a hardware error code (Xid) for that GPU from the last minute.",
                "Look up [the Xid](errors.md#xid)."}}},
    {.cause = Cause::kSharedMemoryPressure,
     .title = "RAM shared with the GPU ran out",
     .explained = {Cause::kPoolStarvedLibrary, Cause::kGrowthFragmented, Cause::kOutOfMemory},
     .shows = kGpuMemory,
     .messages = {"GPU sync failed", "CUDA_ERROR_UNKNOWN"},
     .meaning =
         "The GPU shares the host's RAM, as on a Jetson, and under 10% and under 1 GiB of it was "
         "available beyond the request. The error is 2, 999, or a library's failure to start.",
     .fix = "Free RAM, or cap the job's GPU memory with `GPUSHIM_LIMIT`."},
    {.cause = Cause::kWatchdog,
     .title = "Kernel timed out on a display GPU",
     .messages = {"unspecified launch failure", "CUDA_ERROR_LAUNCH_FAILED",
                  "Error polling for event status", "the launch timed out and was terminated",
                  "GPU sync failed", "CUDA_ERROR_UNKNOWN"},
     .meaning = "A kernel ran for too long on a GPU that drives a display. The evidence is error "
                "702; or 719 or 999 from a call that had waited for 2 s (or Windows' `TdrDelay`) "
                "on a GPU that reports a time limit.",
     .fix = "Give each kernel less to do, use a GPU with no display, or raise `TdrDelay`."},
    {.cause = Cause::kKernelFault,
     .title = "GPU kernel crashed",
     .messages = {"an illegal memory access was encountered", "misaligned address",
                  "an illegal instruction was encountered", "device-side assert triggered",
                  "unspecified launch failure", "CUDA_ERROR_LAUNCH_FAILED",
                  "Error polling for event status"},
     .meaning = "A GPU kernel crashed on a bug or a bad input (errors 700, 710, 714 to 719 and "
                "721). CUDA reports this at a later call, so the traceback shows the wrong line. "
                "The report [ranks the kernels that had not finished](crash.md), each with the "
                "line that launched it. For 719, it rules out a display timeout where it can.",
     .fix = "Check the line that launched the top-ranked kernel: for 710, its indices and labels. "
            "If unsure which kernel crashed, run the command in the report. Changing drivers does "
            "not help."},
    {.cause = Cause::kForkAfterInit,
     .title = "CUDA used after a fork",
     .messages = {"Cannot re-initialize CUDA in forked subprocess", "initialization error"},
     .meaning =
         "A forked child cannot use CUDA once its parent has initialized it (error 3). The report "
         "shows the parent's line, which is often an import or `torch.cuda.is_available()`.",
     .fix = "`multiprocessing.set_start_method(\"spawn\")`, or move that line to after the fork."},
    {.cause = Cause::kStubDriver,
     .title = "Stub library loaded instead of the driver",
     .messages = {"CUDA driver is a stub library"},
     .meaning = "Error 34: the CUDA toolkit's `stubs/libcuda.so`, a placeholder for linking, was "
                "loaded instead of the driver.",
     .fix = "Remove the `stubs` folder from `LD_LIBRARY_PATH`."},
    {.cause = Cause::kDriverMismatch,
     .title = "Mismatched driver",
     .messages = {"system has unsupported display driver / cuda driver combination",
                  "forward compatibility was attempted on non supported HW"},
     .meaning =
         "Error 803 or 804: `libcuda` and NVIDIA's Linux kernel module are different versions.",
     .fix = "For 804 in a container, upgrade the host's driver or use an older image. If `libcuda` "
            "is in a `compat` folder, remove that from the library path. Otherwise reboot, to "
            "finish a driver upgrade."},
    {.cause = "fabric-manager",
     .title = "Fabric Manager is not ready",
     .messages = {"system not yet initialized"},
     .meaning = "Error 802. GPUs that are joined by NVSwitch, as in an HGX or DGX host, do not "
                "start until NVIDIA's Fabric Manager has set the switches up.",
     .fix = "On the host, install `nvidia-fabricmanager` of exactly the driver's version, and "
            "start it."},
    {.cause = "device-unavailable",
     .title = "GPU unavailable",
     .messages = {"CUDA-capable device(s) is/are busy or unavailable",
                  "MPS client failed to connect"},
     .meaning = "The GPU exists, but refused this process. With error 46 in the default compute "
                "mode, it probably needs a reset.",
     .kinds = {{"exclusive", "Its compute mode allows one process, and another is using it.",
                "Give each process its own GPU, or run `nvidia-smi -c DEFAULT`."},
               {"prohibited", "Its compute mode allows no processes.", "`nvidia-smi -c DEFAULT`."},
               {"mps", "Errors 805 to 810, from the Multi-Process Service.",
                "Look up [the error](errors.md#cuda)."},
               {"licence", "Error 102: a virtual GPU has no licence.",
                "Check `nvidia-gridd` and its server."}}},
    {.cause = Cause::kNoDevice,
     .title = "No usable GPU",
     .messages = {"no CUDA-capable device is detected", "No CUDA GPUs are available",
                  "CUDA unknown error"},
     .meaning = "CUDA found no usable GPU: `cuInit` returned 100, 101 or 999.",
     .kinds = {{"hidden", "`CUDA_VISIBLE_DEVICES` is empty, or its first GPU does not exist.",
                "Unset it. The report names the line or the process that set it."},
               {"not-requested", "A Slurm job has no GPU on this node.",
                "Ask for one, with `--gpus=1`."},
               {"mig", "MIG mode is on, with no instance.", "Create one, or turn MIG off."},
               {"not-passed", "There is no `/dev/nvidiactl`, or no kernel module behind it.",
                "`docker run --gpus all`; on a host, `modprobe nvidia` or `nvidia-modprobe`."},
               {"permission", "Opening `/dev/nvidia*` gives `Permission denied`.",
                "Join the group that owns it."},
               {"cgroup", "Opening each `/dev/nvidiaN` gives `Operation not permitted`.",
                "A cgroup forbids it: ask the scheduler for a GPU, or restart the container."},
               {"unified-memory",
                "999, and the host has been suspended or `/dev/nvidia-uvm` does not open.",
                "Reload `nvidia_uvm`."}}},
    {.cause = Cause::kDriverMissing,
     .title = "No driver",
     .messages = {"CUDA driver version is insufficient for CUDA runtime version",
                  "Found no NVIDIA driver on your system"},
     .meaning = "The NVIDIA driver (`libcuda.so.1`) could not be loaded. CUDA misreports this as "
                "an \"insufficient\" driver version.",
     .fix = "Install the driver, which no toolkit or wheel includes, or pass the GPU to the "
            "container."},
    {.cause = Cause::kDriverTooOld,
     .title = "Driver too old",
     .messages = {"CUDA driver version is insufficient for CUDA runtime version",
                  "Found no NVIDIA driver on your system"},
     .meaning =
         "The driver supports an older major version of CUDA than the program needs, or lacks a "
         "function. A newer minor version is fine: CUDA 12.9 starts on a driver for 12.0. If CUDA "
         "is linked statically, the sign is that it stops before calling `cuInit`.",
     .fix = "Upgrade the driver to the version that the report names, or install a build for older "
            "CUDA."},
    {.cause = "invalid-device",
     .title = "No such GPU",
     .messages = {"invalid device ordinal", "Invalid device id"},
     .meaning = "The program asked for a GPU index that it cannot see. gpushim takes the index "
                "from the message or the source line, or infers it from the rank.",
     .fix = "Ask only for the GPUs that are visible, which are numbered from 0.",
     .kinds = {{"local-rank", "The local rank is not a visible GPU's index.",
                "Start one process for each GPU. If Slurm gives each task its own, use index 0."},
               {"renumbered",
                "The index was copied from `CUDA_VISIBLE_DEVICES`, which renumbers GPUs.",
                "Use its position in that list, from 0."},
               {"checkpoint", "`torch.load` put a tensor back on the GPU that it was saved from.",
                "Pass `map_location`."}}},
    {.cause = "graph-capture",
     .title = "Not allowed during CUDA graph capture",
     .messages = {"operation not permitted when stream is capturing",
                  "operation failed due to a previous error during capture"},
     .meaning = "Errors 900 to 908: the program made a call that is not allowed while capturing a "
                "CUDA graph. Every later call fails too, so the report gives the first, and the "
                "line where the capture began.",
     .fix = "Move that call out of the capture.",
     .kinds = {{"wait", "A synchronization, a query or a blocking copy.",
                "Remove `.item()`, `.cpu()`, printing, and branches on a tensor."},
               {"allocation", "Allocating memory, initializing a library or loading a kernel.",
                "Run the step a few times before capturing it."}}},
    {.cause = Cause::kLaunchConfig,
     .title = "Invalid kernel launch",
     .messages = {"invalid configuration argument", "too many resources requested for launch"},
     .meaning = "CUDA refused to launch a kernel (error 1, 701 or 720): its grid, block or shared "
                "memory is out of range. Grid y and z are limited to 65,535. Before CUDA 13, "
                "gpushim sees a bad grid or block only through Python's exception.",
     .fix = "Split the work, or skip the launch when its input is empty."},
    {.cause = Cause::kLibraryMixed,
     .title = "Mismatched libraries",
     .explained = {Cause::kJitCache},
     .messages = {"undefined symbol: __nvJitLink...", "cuDNN version incompatibility",
                  "Loaded runtime CuDNN library", kHandleFailed},
     .meaning = "CUDA libraries of different versions were mixed: one lacks a symbol that another "
                "needs, one's files come from two versions or folders, or a framework rejected the "
                "cuDNN that was loaded first. The report lists each copy, and what loaded it. Two "
                "major versions side by side are fine.",
     .fix = "Remove the extra copy's folder from `LD_LIBRARY_PATH`, and fix what `pip check` "
            "reports."},
    {.cause = Cause::kLibraryNoMemory,
     .title = "Library could not be loaded into memory",
     .explained = {Cause::kJitCache},
     .shows = kHostMemory,
     .messages = {"[WinError 1455] The paging file is too small",
                  "failed to map segment from shared object"},
     .meaning =
         "A CUDA library was found, but could not be loaded into memory. On Windows (error 1455), "
         "each process that loads the DLLs commits gigabytes, and a DataLoader starts many. On "
         "Linux, the cause is a limit on address space, or a mount with `noexec`.",
     .fix = "Start fewer workers or enlarge the paging file; raise `ulimit -v`."},
    {.cause = Cause::kLibraryMissing,
     .title = "Missing library",
     .explained = {Cause::kJitCache},
     .messages = {"libcudnn.so.9: cannot open shared object file", "Could not load library",
                  "DNN library is not found", "Segmentation fault", "Aborted", kHandleFailed},
     .meaning = "A CUDA library, or something that it needs, failed to load. The report names the "
                "file that is really missing, often not the one that was asked for. Programs try "
                "many optional libraries, so a failed load counts only if: Python's exception "
                "names it; or it happened in a failed call such as `cudnnCreate`; or the process "
                "ended in failure with no GPU work after it; or the program then never used the "
                "GPU, and ended with an exception about it (only `possible`).\n\nIf the program "
                "cannot even start, only `gpushim run` reports it, not `LD_PRELOAD`.",
     .fix = "Install that file, or put its folder on `LD_LIBRARY_PATH` (on Windows, `PATH` and "
            "Python's `os.add_dll_directory`).",
     .kinds = {{"other-release", "The environment has another major version of that library.",
                "Install the package's build for that version."},
               {"driver-link",
                "`libcuda.so` was asked for, and only `libcuda.so.1` is on the path.",
                "Create that symlink. On WSL, add `/usr/lib/wsl/lib`."}}},
    {.cause = Cause::kPinnedHostMemory,
     .title = "Out of pinned CPU memory",
     .shows = kHostMemory,
     .messages = {"CUDA out of memory", "RESOURCE_EXHAUSTED", "OOM when allocating tensor"},
     .meaning = "The \"out of memory\" error came from pinning CPU RAM, not from GPU memory. It is "
                "common on WSL.",
     .fix = "Pin less memory, for example with `pin_memory=False`."},
    {.cause = Cause::kDevShmFull,
     .title = "/dev/shm is full",
     .meaning = "NCCL says `Error while creating shared memory segment`, or a DataLoader says "
                "`insufficient shared memory`. The job's processes share memory through "
                "`/dev/shm`, which in a container is 64 MiB by default.",
     .fix = "`docker run --shm-size=8g`, or in Kubernetes an `emptyDir` with `medium: Memory` "
            "mounted there."},
    {.cause = Cause::kLimitReached,
     .title = "gpushim's memory limit was reached",
     .explained = {Cause::kPoolStarvedLibrary, Cause::kGrowthFragmented, Cause::kOutOfMemory},
     .shows = kGpuMemory,
     .messages = {"CUDA out of memory", "RESOURCE_EXHAUSTED", "OOM when allocating tensor"},
     .meaning = "The GPU had room for an allocation, but `GPUSHIM_LIMIT` or `GPUSHIM_HEADROOM` "
                "made gpushim refuse it. Or TensorFlow or JAX, which size their memory by that "
                "limit, ran out near it. A limit that was set but not reached is not blamed.",
     .fix = "Raise `GPUSHIM_LIMIT` or lower `GPUSHIM_HEADROOM`, whichever the report names."},
    {.cause = Cause::kPoolStarvedLibrary,
     .title = "No GPU memory left for a CUDA library",
     .explained = {Cause::kOutOfMemory},
     .shows = kGpuMemory,
     .messages = {kHandleFailed},
     .meaning = "cuDNN, cuBLAS or another library could not start, because a framework in the same "
                "process had reserved most of the GPU's memory. That may be a second framework.",
     .fix = "If JAX or TensorFlow reserved the memory at startup, set `GPUSHIM_GROWTH=on`, which "
            "makes them allocate as needed. Otherwise, and for PyTorch, set `GPUSHIM_HEADROOM=1G`, "
            "which keeps 1 GiB free. Hide the GPU from a framework that only loads data."},
    {.cause = Cause::kOtherProcess,
     .title = "Other processes are using the GPU's memory",
     .explained = {Cause::kPoolStarvedLibrary, Cause::kGrowthFragmented, Cause::kOutOfMemory},
     .shows = kGpuMemory,
     .messages = {"CUDA out of memory", "RESOURCE_EXHAUSTED", "OOM when allocating tensor"},
     .meaning = "The GPU was full, and other processes held over a quarter of it. Either they held "
                "more than this process, or they belong to the same job. Or the program checked "
                "free memory, found much of it taken, and failed within 10 s. The report names the "
                "processes if it can see them.",
     .fix = "Stop them, or choose another GPU with `CUDA_VISIBLE_DEVICES`."},
    {.cause = Cause::kGrowthFragmented,
     .title = "GPU memory fragmented by allocating as needed",
     .explained = {Cause::kOutOfMemory},
     .shows = kGpuMemory,
     .messages = {"CUDA out of memory", "RESOURCE_EXHAUSTED", "OOM when allocating tensor"},
     .meaning =
         "gpushim made TensorFlow (or JAX, with `--growth on` or `strict`) [allocate GPU memory as "
         "needed](reference/memory.md#growth) instead of all at startup, and it ran out. Blocks "
         "allocated separately never merge, so the job might fit without this. It is `likely` if "
         "the allocator's statistics show enough unused memory, and `possible` without them.",
     .fix = "Rerun with `--growth off`. If that fails too, use less memory or raise the "
            "framework's memory limit."},
    {.cause = Cause::kOutOfMemory,
     .title = "Out of GPU memory",
     .shows = kGpuMemory,
     .messages = {"CUDA out of memory", "RESOURCE_EXHAUSTED", "OOM when allocating tensor"},
     .meaning = "An allocation failed (error 2) and the program did not recover, while it held "
                "most of the GPU's memory or asked for more than exists. Or the framework raised "
                "its own out-of-memory error. A much smaller allocation afterwards counts as "
                "recovery only if kernels follow it. The report gives the request, what was free "
                "and [which tensors](out-of-memory.md) held the rest.",
     .fix = "Use a smaller batch or model, or see the cases below.",
     .kinds = {{"oversized-request", "One allocation was too large to ever fit.",
                "Check the shapes at that line, or work in smaller chunks."},
               {"model", "The parameters and their gradients leave no room.",
                "Use a smaller dtype, train fewer parameters, or split the model."},
               {"optimizer-state", "The optimizer's state, or its temporary tensors, do not fit.",
                "Use `fused=True` or an optimizer with less state, or shard it."},
               {"activations", "The model fits, and the batch's activations do not.",
                "Lower the batch size as the report says, or use gradient checkpointing."},
               {"leak",
                "One variable keeps many tensors or autograd graphs alive, or memory use rose "
                "throughout the run.",
                "Call `.detach()` or `.cpu()` on what it keeps."},
               {"fragmentation", "Enough reserved memory was unused, but not in one piece.",
                "Use expandable segments, or CUDA's own allocator."},
               {"pool-cap", "The framework hit its own memory limit, although the GPU had room.",
                "Raise its `memory_limit` or fraction."}}},
    {.cause = Cause::kLibraryTooOld,
     .title = "Library too old",
     .explained = {Cause::kNoKernelImage, Cause::kJitCache},
     .messages = {kHandleFailed},
     .meaning = "A library older than the GPU, such as cuDNN 7 on Ampere, failed to start with at "
                "least 1 GiB free.",
     .fix = "Install a build of the framework for the CUDA that the report names."},
    {.cause = Cause::kNoKernelImage,
     .title = "Not compiled for this GPU",
     .messages = {"no kernel image is available for execution on the device"},
     .meaning = "Error 209: the code was not compiled for this GPU. The report names the file or "
                "package that holds it, and lists its architectures beside the GPU's.",
     .fix = "Install or compile a build for the GPU's architecture. A newer driver does not help."},
    {.cause = Cause::kPtxTooNew,
     .title = "GPU code too new for the driver",
     .messages = {"the provided PTX was compiled with an unsupported toolchain",
                  "a PTX JIT compilation failed"},
     .meaning = "Error 222 or 218: the program's PTX (GPU code that the driver compiles at load "
                "time) is too new for this driver.",
     .fix =
         "Upgrade the driver, build with an older toolkit, or include machine code for the GPU."},
    {.cause = Cause::kJitCache,
     .title = "The driver's kernel cache is unusable",
     .messages = {kHandleFailed},
     .meaning = "Loading GPU code or starting a library failed, and the driver's cache of compiled "
                "kernels (`~/.nv/ComputeCache` or `CUDA_CACHE_PATH`) is unwritable, another "
                "user's, or on a full disk. gpushim cannot detect a corrupt cache.",
     .fix = "Rerun with `CUDA_CACHE_PATH=$(mktemp -d)`. If that works, repair the folder."},
    {.cause = "cpu-only-build",
     .title = "Built without CUDA",
     .messages = {"Torch not compiled with CUDA enabled", "Unknown backend gpu"},
     .meaning = "An installed package is a CPU-only build. The report gives its version."},
    {.cause = "package-mismatch",
     .title = "Mismatched packages",
     .explained = {Cause::kNoDevice},
     .messages = {"undefined symbol: _ZN3c10...", "operator torchvision::nms does not exist",
                  "numpy.dtype size changed"},
     .meaning = "A package was built for a different version of one of its dependencies. The "
                "report lists the installed versions."},
    {.cause = "package-missing",
     .title = "Missing package",
     .messages = {"No module named"},
     .meaning = "Python could not find a module. The report gives the Python that ran the job."},
    {.cause = "build-failed",
     .title = "Compilation failed",
     .explained = {Cause::kNoDevice},
     .messages = {"Failed to find C compiler", "Error building extension",
                  "CUDA_HOME environment variable is not set"},
     .meaning = "Code that is compiled at run time (Triton, torch.compile, XLA or an extension) "
                "did not build. The report gives the compilers on `PATH`, and nvcc's and PyTorch's "
                "CUDA versions."},
    {.cause = "gpu-unsupported",
     .title = "Not supported on this GPU",
     .messages = {"FlashAttention only supports Ampere GPUs or newer",
                  "out of resource: shared memory"},
     .meaning =
         "A feature needs a newer or larger GPU. The report gives this one's compute capability."},
    {.cause = "engine-memory",
     .title = "The model does not fit",
     .shows = kGpuMemory,
     .messages = {"No available memory for the cache blocks",
                  "The model's max seq len is larger than"},
     .meaning = "An inference engine worked out that its model and cache would not fit, before any "
                "allocation failed."},
    {.cause = "distributed-setup",
     .title = "Ranks could not connect",
     .messages = {"Address already in use", "ncclSystemError", "Duplicate GPU detected"},
     .meaning = "A distributed job's ranks could not connect, or were set up wrongly. The report "
                "gives the address, the port and the host's network interfaces."},
    {.cause = "host-memory",
     .title = "Out of CPU RAM",
     .messages = {"DefaultCPUAllocator: can't allocate memory",
                  "DataLoader worker is killed by signal: Killed"},
     .meaning = "The program said that RAM had run out. The report gives the job's limit, and how "
                "to raise it under Slurm, PBS, LSF, Kubernetes, Docker or WSL. If the system "
                "killed the process for it, the cause is [killed](#killed)."},
    {.cause = "host-limit",
     .title = "An operating system limit was reached",
     .messages = {"Too many open files", "received 0 items of ancdata"},
     .meaning = "The job reached a limit on open files, threads or locked memory."},
    {.cause = "disk-full",
     .title = "Disk full",
     .messages = {"No space left on device", "PytorchStreamWriter failed writing file"},
     .meaning = "A write failed. The report gives what is free in the working folder, the "
                "temporary folder and the home folder, and where the code that failed had a path."},
    {.cause = "bad-file",
     .title = "Unreadable file",
     .messages = {"Error while deserializing header: HeaderTooLarge",
                  "PytorchStreamReader failed reading zip archive", "Weights only load failed"},
     .meaning = "Weights or data could not be read. Where it can, the report names the file and "
                "its real format."},
    {.cause = "download-failed",
     .title = "Model download failed",
     .messages = {"You are trying to access a gated repo"},
     .meaning = "A model could not be loaded from the Hugging Face Hub or its cache."},
    {.cause = Cause::kLibraryCrash,
     .title = "Crash in a CUDA library",
     .stage = kEnding,
     .messages = {"Segmentation fault", "Aborted"},
     .meaning = "The process died inside a call to the driver or a library. The report gives the "
                "call, the last library asked for, and the path and version of each CUDA "
                "library.\n\nAn abort on Windows leaves no stack, so there this is also `possible` "
                "if the program's last use of CUDA was to load or start a library.",
     .fix = "Check the call's arguments, and that the libraries' versions match."},
    {.cause = Cause::kHang,
     .title = "Hang",
     .stage = kEnding,
     .messages = {"Watchdog caught collective operation timeout"},
     .meaning = "A process is stuck in one call, or ranks are waiting for each other. Run `gpushim "
                "report` from another shell, or after a timeout or a signal has ended the job. [It "
                "names the rank that differs, and its line](hangs.md).",
     .fix = "Make every rank issue the same collectives in the same order, or look for an endless "
            "loop in the queued kernels. If code is compiling, wait.",
     .kinds = {{"gpu-work", "Queued GPU work was not seen to finish."},
               {"compiling", "The driver or a framework is compiling code."},
               {"stalled-rank", "One rank never issued the collective that the others wait in."},
               {"mismatched-collectives", "The ranks' collectives differ, in kind or in order."}}},
    {.cause = Cause::kKilled,
     .title = "Killed",
     .stage = kEnding,
     .messages = {"Killed"},
     .meaning = "A signal stopped the process before anything had failed, or it ended without a "
                "record. The report names the signal, what that usually means, and [the "
                "sender](reference/jobs.md#signals) if it is known. Ctrl-C is not a failure.\n\nA "
                "SIGABRT from another process counts, unless a handler such as Python's "
                "`faulthandler` raised it again.",
     .fix = "Use less RAM, or read the scheduler's log for a time limit or preemption.",
     .kinds = {{"terminal-closed",
                "SIGHUP. `nohup` does not protect torchrun from it, so use tmux."},
               {"by-job", "One of the job's own processes sent it, such as `timeout`."},
               {"host-memory",
                "The system's or the cgroup's count of processes killed for lack of RAM rose."}}},
    {.cause = "cuda-error",
     .title = "CUDA error",
     .stage = kNoEvidence,
     .meaning = "A call failed, or Python's exception quotes a CUDA or library error, and there is "
                "no evidence of a deeper cause. The report gives that error's [meaning and next "
                "step](errors.md). It is only `possible` if the error usually follows from "
                "something else."},
    {.cause = Cause::kFrameworkError,
     .title = "The program's own error",
     .stage = kNoEvidence,
     .messages = {"no supported kernel for GPU devices is available"},
     .meaning =
         "The program failed, and not because of CUDA. The report shows Python's exception and "
         "where it was raised, even if the process was then killed or hung while exiting.\n\nA "
         "CUDA error that the program caught is not blamed for an exception such as a `KeyError` "
         "or a full disk. With any other exception that does not name the GPU it is `likely` at "
         "most, and the report shows both. An exception that was caught is the cause only [if the "
         "program did not recover](reference/jobs.md#caught-exceptions).",
     .kinds = {{"cpu-instruction", "An illegal CPU instruction (SIGILL), before any GPU work.",
                "Install or compile a build for this CPU."}}},
    {.cause = Cause::kUnknown,
     .title = "Unknown cause",
     .stage = kNoEvidence,
     .meaning = "gpushim could not tell. The report gives the facts, what they rule out, and what "
                "to try next."},
    {.cause = Cause::kNone,
     .title = "No failure",
     .stage = kNoEvidence,
     .meaning = "The program exited normally, and no kernel crashed. An error that it recovered "
                "from, such as a retried allocation, is never a cause. A launch error that it "
                "ignored is a warning."},
    {.cause = Cause::kNoTraces,
     .title = "gpushim cannot save its recordings",
     .meaning = "Only `gpushim doctor` finds this: the folder for gpushim's recordings (traces) is "
                "not writable.",
     .fix = "Set `GPUSHIM_DIR` to a writable folder."},
};

}  // namespace

bool CauseRow::explains(const CauseRow& other) const {
  return stage < other.stage || std::ranges::count(explained, other.cause) != 0;
}

std::span<const CauseRow> all_causes() { return kRows; }

const CauseRow& row_of(Cause cause) {
  const CauseRow* row = std::ranges::find(kRows, cause, &CauseRow::cause);
  return row != std::end(kRows) ? *row : row_of(Cause::kUnknown);
}

}  // namespace gpushim
