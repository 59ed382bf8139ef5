// Nodes that a program adds to a graph by hand, or changes.
#include "shim/hooks.h"
#include "shim/hooks/operation.h"
#include "shim/objects/events.h"
#include "shim/objects/kernels.h"

namespace gpushim {
namespace {

using format::EventKind;

// Keeps what a node refers to in the trace, until the node has joined its list.
struct Pins {
  trace::Pins& of_thread;
  std::optional<objects::Contents> child{};
};

// What a node runs. Nothing, for the kinds that cannot fault.
using Work = std::optional<Operation>;

template <typename Parameters>
Work kernel_work(const Parameters& node, Pins& pins) {
  const void* handle = node.func;
  if constexpr (requires { node.kern; }) handle = handle != nullptr ? handle : node.kern;
  const format::Shape shape = {{node.gridDimX, node.gridDimY, node.gridDimZ},
                               {node.blockDimX, node.blockDimY, node.blockDimZ},
                               node.sharedMemBytes};
  return Operation{
      EventKind::kLaunch, 0, {.launch = {objects::find_kernel(handle, pins.of_thread), shape, 0}}};
}

Work work_of(const CUDA_KERNEL_NODE_PARAMS_v1* node, Pins& pins) {
  return kernel_work(*node, pins);
}
Work work_of(const CUDA_KERNEL_NODE_PARAMS* node, Pins& pins) { return kernel_work(*node, pins); }
Work work_of(const CUDA_MEMCPY3D* /*node*/, Pins& /*pins*/) {
  return Operation{EventKind::kCopy, 0, {}};
}
Work work_of(const CUDA_MEMSET_NODE_PARAMS* /*node*/, Pins& /*pins*/) {
  return Operation{EventKind::kFill, 0, {}};
}

Work work_of(CUgraph child, Pins& pins) {
  return Operation{EventKind::kGraphLaunch,
                   0,
                   {.graph = {pins.child.emplace(child, pins.of_thread).last_node()}}};
}

// A graph that records an event does so again at each launch, unseen.
Work work_of(CUevent recorded, Pins& /*pins*/) {
  objects::distrust_event(recorded);
  return std::nullopt;
}

Work work_of(const CUgraphNodeParams* node, Pins& pins) {
  switch (node->type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
      return kernel_work(node->kernel, pins);
    case CU_GRAPH_NODE_TYPE_MEMCPY:
      return Operation{EventKind::kCopy, 0, {}};
    case CU_GRAPH_NODE_TYPE_MEMSET:
      return Operation{EventKind::kFill, 0, {}};
    case CU_GRAPH_NODE_TYPE_GRAPH:
      return work_of(node->graph.graph, pins);
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
      return work_of(node->eventRecord.event, pins);
    default:
      return std::nullopt;
  }
}

template <typename Parameters>
CUresult added(const Call& call, CUresult result, const CUgraphNode* node, CUgraph graph,
               Parameters parameters) {
  if (result != CUDA_SUCCESS || node == nullptr || parameters == nullptr) return result;
  objects::add_node_handles(graph, node, 1);
  Pins pins = {call.thread.pins};
  if (const Work work = work_of(parameters, pins)) {
    objects::add_node(graph, make_node(call, *work, operation_stacks(call.thread)));
  }
  if constexpr (std::is_same_v<Parameters, CUgraphNodeParams*>) {
    if (parameters->type != CU_GRAPH_NODE_TYPE_CONDITIONAL) return result;
    for (CUgraph body :
         std::span(parameters->conditional.phGraph_out, parameters->conditional.size)) {
      objects::add_body(graph, body);
    }
  }
  return result;
}

template <typename Parameters, typename... Rest>
CUresult add(const Call& call, CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies,
             size_t count, Parameters parameters, Rest... rest) {
  const CUresult result = call.forward(node, graph, dependencies, count, parameters, rest...);
  return added(call, result, node, graph, parameters);
}

template <typename Owner, typename Parameters>
CUresult changed(const Call& call, CUresult result, Owner owner, Parameters parameters) {
  if (result != CUDA_SUCCESS || parameters == nullptr) return result;
  Pins pins = {call.thread.pins};
  if (const Work work = work_of(parameters, pins)) {
    objects::update_node(owner, make_node(call, *work, operation_stacks(call.thread)));
  }
  return result;
}

template <typename Parameters>
CUresult change(const Call& call, CUgraphNode node, Parameters parameters) {
  return changed(call, call.forward(node, parameters), objects::graph_of(node), parameters);
}

template <typename Parameters>
CUresult change(const Call& call, CUgraphExec executable, CUgraphNode node, Parameters parameters) {
  return changed(call, call.forward(executable, node, parameters), executable, parameters);
}

}  // namespace

CUresult hook::cuGraphAddKernelNode(const Call& call, CUgraphNode* node, CUgraph graph,
                                    const CUgraphNode* dependencies, size_t count,
                                    const CUDA_KERNEL_NODE_PARAMS_v1* parameters) {
  return add(call, node, graph, dependencies, count, parameters);
}

CUresult hook::cuGraphAddKernelNode_v2(const Call& call, CUgraphNode* node, CUgraph graph,
                                       const CUgraphNode* dependencies, size_t count,
                                       const CUDA_KERNEL_NODE_PARAMS* parameters) {
  return add(call, node, graph, dependencies, count, parameters);
}

CUresult hook::cuGraphAddMemcpyNode(const Call& call, CUgraphNode* node, CUgraph graph,
                                    const CUgraphNode* dependencies, size_t count,
                                    const CUDA_MEMCPY3D* parameters, CUcontext context) {
  return add(call, node, graph, dependencies, count, parameters, context);
}

CUresult hook::cuGraphAddMemsetNode(const Call& call, CUgraphNode* node, CUgraph graph,
                                    const CUgraphNode* dependencies, size_t count,
                                    const CUDA_MEMSET_NODE_PARAMS* parameters, CUcontext context) {
  return add(call, node, graph, dependencies, count, parameters, context);
}

CUresult hook::cuGraphAddChildGraphNode(const Call& call, CUgraphNode* node, CUgraph graph,
                                        const CUgraphNode* dependencies, size_t count,
                                        CUgraph child) {
  return add(call, node, graph, dependencies, count, child);
}

CUresult hook::cuGraphAddEventRecordNode(const Call& call, CUgraphNode* node, CUgraph graph,
                                         const CUgraphNode* dependencies, size_t count,
                                         CUevent event) {
  return add(call, node, graph, dependencies, count, event);
}

CUresult hook::cuGraphAddNode(const Call& call, CUgraphNode* node, CUgraph graph,
                              const CUgraphNode* dependencies, size_t count,
                              CUgraphNodeParams* parameters) {
  return add(call, node, graph, dependencies, count, parameters);
}

CUresult hook::cuGraphAddNode_v2(const Call& call, CUgraphNode* node, CUgraph graph,
                                 const CUgraphNode* dependencies, const CUgraphEdgeData* edges,
                                 size_t count, CUgraphNodeParams* parameters) {
  const CUresult result = call.forward(node, graph, dependencies, edges, count, parameters);
  return added(call, result, node, graph, parameters);
}

CUresult hook::cuGraphKernelNodeSetParams(const Call& call, CUgraphNode node,
                                          const CUDA_KERNEL_NODE_PARAMS_v1* parameters) {
  return change(call, node, parameters);
}

CUresult hook::cuGraphKernelNodeSetParams_v2(const Call& call, CUgraphNode node,
                                             const CUDA_KERNEL_NODE_PARAMS* parameters) {
  return change(call, node, parameters);
}

CUresult hook::cuGraphEventRecordNodeSetEvent(const Call& call, CUgraphNode node, CUevent event) {
  return change(call, node, event);
}

CUresult hook::cuGraphNodeSetParams(const Call& call, CUgraphNode node,
                                    CUgraphNodeParams* parameters) {
  return change(call, node, parameters);
}

CUresult hook::cuGraphExecKernelNodeSetParams(const Call& call, CUgraphExec executable,
                                              CUgraphNode node,
                                              const CUDA_KERNEL_NODE_PARAMS_v1* parameters) {
  return change(call, executable, node, parameters);
}

CUresult hook::cuGraphExecKernelNodeSetParams_v2(const Call& call, CUgraphExec executable,
                                                 CUgraphNode node,
                                                 const CUDA_KERNEL_NODE_PARAMS* parameters) {
  return change(call, executable, node, parameters);
}

CUresult hook::cuGraphExecChildGraphNodeSetParams(const Call& call, CUgraphExec executable,
                                                  CUgraphNode node, CUgraph child) {
  return change(call, executable, node, child);
}

CUresult hook::cuGraphExecEventRecordNodeSetEvent(const Call& call, CUgraphExec executable,
                                                  CUgraphNode node, CUevent event) {
  return change(call, executable, node, event);
}

CUresult hook::cuGraphExecNodeSetParams(const Call& call, CUgraphExec executable, CUgraphNode node,
                                        CUgraphNodeParams* parameters) {
  return change(call, executable, node, parameters);
}

}  // namespace gpushim
