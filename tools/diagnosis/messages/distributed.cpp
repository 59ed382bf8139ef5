// Ranks that cannot find or reach each other.
#include "tools/diagnosis/messages/known_message.h"

namespace gpushim::rules {
namespace {

bool check_port(const Match& match, Verdict& verdict) {
  const Process& process = match.facts.process;
  const bool is_store =
      match.exception.says("server socket") || match.exception.type.starts_with("Dist") ||
      std::ranges::any_of(match.exception.stack.python_frames(), [](const Frame& frame) {
        return contains(frame.file, "torch/distributed/") ||
               contains(frame.file, "torch\\distributed\\");
      });
  std::string port = match.exception.word_after("port:");
  if (port.empty() && is_store) port = process.variable("MASTER_PORT");
  const bool is_known = !port.empty() && port.find_first_not_of("0123456789") == port.npos;
  verdict.summary = fmt::format(
      "Another process is already using {}{}. It is usually another job on this host, or one left "
      "over from an earlier run.",
      is_known ? "port " + port : "the port",
      is_store ? ", which torch.distributed needs to connect the ranks" : "");
  verdict.advise("{}", is_store
                           ? match.row.fix
                           : "Use a different port, or stop the process that is using this one.");
  if (!process.ran_on_windows)
    verdict.suggest("Find the process that is using it:",
                    is_known ? "ss -ltnp 'sport = :" + port + "'" : "ss -ltnp");
  return true;
}

bool check_rendezvous(const Match& match, Verdict& verdict) {
  const Process& process = match.facts.process;
  const std::string address = process.variable("MASTER_ADDR");
  if (!address.empty())
    verdict.because("MASTER_ADDR and MASTER_PORT are {}:{}.", address,
                    process.variable("MASTER_PORT"));
  const auto ranks =
      static_cast<uint64_t>(std::ranges::count_if(match.facts.job.members(), &Member::is_rank));
  if (process.job.size > ranks)
    verdict.because("The job expects {} ranks, and gpushim has recordings of {}.", process.job.size,
                    ranks);
  const std::string local = process.variable("LOCAL_WORLD_SIZE");
  if ((address == "localhost" || address.starts_with("127.")) && !local.empty() &&
      local != process.variable("WORLD_SIZE"))
    verdict.advise(
        "Set MASTER_ADDR to the first node's address. It is {}, which the job's other nodes cannot "
        "reach.",
        address);
  return true;
}

bool is_virtual(const std::string& name) {
  return std::ranges::any_of(std::array{"docker", "br-", "virbr", "cni", "flannel", "cali", "tun",
                                        "tailscale", "lxc", "kube", "dummy", "ifb", "sit", "usb"},
                             [&](const char* start) { return name.starts_with(start); });
}

// NCCL takes each name as the start of one, and ^ or = before the list changes that.
bool names_any(const std::string& setting, const std::vector<std::string>& interfaces) {
  if (setting.starts_with('^')) return true;
  return std::ranges::any_of(
      split(setting.substr(setting.starts_with('=') ? 1 : 0), ','), [&](const std::string& start) {
        return start == "lo" ||
               std::ranges::any_of(interfaces, [&](auto& name) { return name.starts_with(start); });
      });
}

bool check_interfaces(const Match& match, Verdict& verdict) {
  if (match.facts.exceptions.is_about(Topic::kSharedMemoryFull) ||
      match.exception.says("by remote peer") || match.exception.says("by peer") ||
      contains(match.exception.message, "/dev/shm")) {
    return false;
  }
  const char* variable =
      match.exception.says("nccl*") ? "NCCL_SOCKET_IFNAME" : "GLOO_SOCKET_IFNAME";
  const std::string setting = match.facts.process.variable(variable);
  std::vector<std::string> names = split(match.host.text(fact::kInterfaces), ' ');
  std::ranges::sort(names);
  const uint64_t count = match.host.number(fact::kInterfaces).value_or(0);
  const bool is_absent =
      !setting.empty() && count == names.size() && count != 0 && !names_any(setting, names);
  if (is_absent) {
    verdict.confidence = kCertain;
    verdict.summary =
        fmt::format("{}={} does not match any network interface on this host.", variable, setting);
  } else {
    verdict.because("{} is {}.", variable,
                    setting.empty() ? "unset, so the interface was chosen automatically" : setting);
  }
  std::erase_if(names, is_virtual);
  if (count != 0) {
    verdict.because(
        "The host's network interfaces: {}{}.",
        names.empty() ? "no physical one" : joined(names, ", "),
        count > names.size() ? ", and " + counted(count - names.size(), "virtual interface") : "");
  }
  if (names.size() == 1 && names[0] != setting) {
    verdict.rerun("Select the host's physical network interface, on every node:",
                  {.environment = {{variable, names[0]}}});
  } else {
    verdict.advise(
        "Set {} on every node to the network interface that reaches the other nodes (see `ip "
        "addr`), and check that no firewall blocks it.",
        variable);
  }
  // The plain status stands for any system call.
  const std::string_view said = match.row.said_by(match.exception);
  if (verdict.confidence != kCertain && in_lower_case(said).starts_with("nccl")) {
    if (count <= 1) verdict.confidence = kPossible;
    if (const auto shm = match.host.number(fact::kShmBytes); shm && *shm < uint64_t{1} << 30) {
      // Where NCCL names the call that failed, it is the network's.
      const bool names_call = match.exception.says("call to ... failed");
      if (!names_call) {
        verdict = {Cause::kDevShmFull, kLikely,
                   "NCCL ran out of shared memory (/dev/shm), which it uses between the GPUs of "
                   "one host."};
        verdict.because("Python said: {}", match.exception.line_saying(said));
      }
      verdict.limit_to(names_call ? kPossible : kLikely);
      verdict.because("/dev/shm holds only {}, and NCCL gives this error when that is full.",
                      bytes_text(*shm));
      advise_larger_shm(match.facts, verdict);
    }
    verdict.rerun("To see which system call failed, turn on NCCL's log:",
                  {.environment = {{"NCCL_DEBUG", "WARN"}}});
  }
  return true;
}

bool check_shared_gpu(const Match& match, Verdict& verdict) {
  const Process& process = match.facts.process;
  const size_t gpus = match.facts.evidence.gpus.size();
  const auto ranks =
      static_cast<size_t>(std::ranges::count_if(match.facts.job.members(), [&](const Member& each) {
        return each.is_rank() && each.process.host == process.host;
      }));
  if (gpus == 0 || ranks < 2) return true;
  verdict.because("This host runs {} ranks, and this rank sees {}.", ranks, counted(gpus, "GPU"));
  verdict.advise("{}", ranks > gpus ? "Start one rank for each GPU, or give the job more GPUs."
                                    : "Call `torch.cuda.set_device(local_rank)` in each rank, "
                                      "before any tensor or collective.");
  return true;
}

bool check_infiniband(const Match& match, Verdict& verdict) {
  if (const auto devices = match.host.number(fact::kInfinibandDevices))
    verdict.because("The host has {}.", counted(*devices, "InfiniBand or RoCE device"));
  verdict.rerun(
      "Rerun without InfiniBand. That is slower, but shows whether InfiniBand is the cause:",
      {.environment = {{"NCCL_IB_DISABLE", "1"}}});
  verdict.advise("{}", match.row.fix);
  return true;
}

bool check_peer_to_peer(const Match& /*match*/, Verdict& verdict) {
  verdict.rerun("Turn off NCCL's peer-to-peer and InfiniBand transfers:",
                {.environment = {{"NCCL_P2P_DISABLE", "1"}, {"NCCL_IB_DISABLE", "1"}}});
  return true;
}

// argparse prints its refusal, and exits with no exception.
const Rule kRule([](const Case& facts) -> Proposal {
  constexpr int32_t kUsageError = 2;
  const auto is_the_flag = [](const std::string& word) {
    return word.starts_with("--local-rank=");
  };
  if (facts.symptom.kind != Symptom::Kind::kExit || facts.ending.code != kUsageError ||
      facts.evidence.first_context || std::ranges::none_of(facts.process.arguments, is_the_flag)) {
    return {};
  }
  const KnownMessage& row = known_message(Cause("distributed-setup"), "rank-flag");
  Verdict verdict(row.cause, kLikely, "{}", row.meaning);
  verdict.kind = row.kind;
  verdict.because("It exited with status 2, as argparse does for an unrecognized argument.");
  verdict.advise("{}", row.fix);
  return verdict;
});

}  // namespace

KnownMessages distributed_messages() {
  return {
      {Cause("distributed-setup"),
       "port-in-use",
       {"Address already in use", "EADDRINUSE", "Only one usage of each socket address"},
       "Another process is already using the port.",
       "Give each job its own port: `--master-port` for torchrun, `--master_port` for DeepSpeed, "
       "`--main_process_port` for accelerate, or `MASTER_PORT`.",
       kCertain,
       check_port},
      {Cause("distributed-setup"),
       "no-launcher",
       {"environment variable ... expected, but not set", "KeyError: 'LOCAL_RANK'",
        "KeyError: 'RANK'", "KeyError: 'WORLD_SIZE'"},
       "The program needs a variable such as `RANK` from a distributed launcher, but it is unset.",
       "Start it with `torchrun --nproc-per-node=N`, even for one GPU. Under `srun` or `mpirun`, "
       "set `RANK`, `WORLD_SIZE`, `LOCAL_RANK`, `MASTER_ADDR` and `MASTER_PORT` yourself."},
      {Cause("distributed-setup"),
       "rank-flag",
       {"unrecognized arguments: --local-rank"},
       "The launcher passed `--local-rank`, which the program does not accept. Before PyTorch 2 it "
       "was `--local_rank`.",
       "Add `--local-rank` to the argument parser, or use `torchrun` and read `LOCAL_RANK` from "
       "the environment."},
      {Cause("distributed-setup"),
       "cpu-tensor",
       {"No backend type associated with device type cpu", "Tensors must be CUDA and dense"},
       "A collective (such as `all_reduce`) got a CPU tensor, but NCCL supports only GPU tensors.",
       "Move the tensor to the rank's GPU first, or call `init_process_group` with "
       "`backend=\"cpu:gloo,cuda:nccl\"`."},
      {Cause("distributed-setup"),
       "no-process-group",
       {"Default process group has not been initialized"},
       "Distributed code, such as SyncBatchNorm or a DistributedSampler, ran before "
       "`init_process_group`.",
       "Start the job with `torchrun` and call `init_process_group` first. For one GPU, use plain "
       "BatchNorm and no distributed sampler."},
      {Cause("distributed-setup"),
       "shared-gpu",
       {"Duplicate GPU detected"},
       "Two ranks used the same GPU, which NCCL does not allow.",
       "Start one rank for each GPU, and call `torch.cuda.set_device(local_rank)` in each before "
       "any collective.",
       kCertain,
       check_shared_gpu},
      {Cause("distributed-setup"),
       "rendezvous",
       {"client socket has timed out", "client socket has failed to connect",
        "Timed out after ... waiting for clients", "RendezvousTimeoutError",
        "RendezvousConnectionError", "Timed out initializing process group"},
       "The ranks timed out connecting to each other: some did not start, or cannot reach "
       "`MASTER_ADDR:MASTER_PORT`.",
       "Check that every node starts, with the same `MASTER_ADDR`, port and number of nodes, and "
       "its own node rank, and that a firewall lets them reach that port.",
       kLikely,
       check_rendezvous},
      {Cause("distributed-setup"),
       "infiniband",
       {"nccl* ... ibv_*", "nccl* ... NET/IB"},
       "NCCL failed on InfiniBand or RoCE.",
       "Check the InfiniBand ports with `ibstat`, and list the working ones in `NCCL_IB_HCA`. RoCE "
       "also needs the right `NCCL_IB_GID_INDEX`.",
       kLikely,
       check_infiniband},
      {Cause("distributed-setup"),
       "peer-to-peer",
       {"nccl* ... peer access is not supported",
        "doesn't support faster communication broadband via P2P"},
       "These GPUs do not support peer-to-peer (P2P) memory access. Most GeForce GPUs do not.",
       "Set `NCCL_P2P_DISABLE=1`.",
       kLikely,
       check_peer_to_peer},
      {Cause("distributed-setup"),
       "network-interface",
       {"no socket interface found", "socketStartConnect", "socketPollConnect",
        "connectFullMesh failed", "ifa != nullptr ... Unable to find address for",
        "ncclSystemError", "NCCL* ... unhandled system error"},
       "The ranks could not connect, usually because the chosen network interface does not reach "
       "the other nodes.",
       "Set `NCCL_SOCKET_IFNAME` and `GLOO_SOCKET_IFNAME` to the physical interface, not a Docker "
       "bridge.",
       kLikely,
       check_interfaces},
      {Cause("distributed-setup"),
       "no-nccl",
       {"Distributed package doesn't have NCCL built in",
        "use_libuv was requested but PyTorch was build without libuv"},
       "This PyTorch was built without NCCL or libuv, as Windows, macOS and CPU builds often are.",
       "Use the `gloo` backend, with `USE_LIBUV=0` on Windows, or a CUDA build on Linux or WSL."},
  };
}

}  // namespace gpushim::rules
