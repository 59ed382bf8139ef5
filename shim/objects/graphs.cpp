#include "shim/objects/graphs.h"

#include <cstring>

#include "shim/base/handle_table.h"
#include "shim/base/per_process.h"
#include "shim/trace/trace.h"

namespace gpushim::objects {
namespace {

using format::Id;

// Each graph heads two chains through the tables: of its nodes' handles, and of its bodies.
struct Graph {
  Id last_node;
  CUgraphNode first_handle;
  CUgraph first_body;
  CUgraph parent;
  CUgraph next_body;
};

struct NodeHandle {
  CUgraph graph;
  CUgraphNode next;
};

constexpr size_t kMaxRememberedUpdates = 30'000;
// The driver's own limit is lower. Handles that were reused unseen could make a loop.
constexpr int kDeepestNesting = 64;

GPUSHIM_PER_PROCESS Lock lock;
GPUSHIM_PER_PROCESS HandleTable<Graph> graphs;
GPUSHIM_PER_PROCESS HandleTable<NodeHandle> node_handles;
GPUSHIM_PER_PROCESS HandleTable<Id> captures;
GPUSHIM_PER_PROCESS HandleTable<Id> executables;
GPUSHIM_PER_PROCESS HandleTable<bool> idle_updates;

// Equal lists are one list, so a program that rebuilds the same graph at each step uses no room.
Id extended(Id list, Node node) {
  if (node.kind == format::EventKind::kGraphLaunch && node.child_last_node == 0) return list;
  if (node.kind == format::EventKind::kGraphLaunch && list == 0) return node.child_last_node;
  node.previous = list;
  const Id last = trace::intern(node);
  return last != 0 ? last : list;
}

bool runs_the_same(const Node& a, const Node& b) {
  return a.kind == b.kind && a.kernel == b.kernel && a.child_last_node == b.child_last_node &&
         std::memcmp(&a.shape, &b.shape, sizeof a.shape) == 0;
}

// JAX sets every node's arguments before every launch. Only a new kernel or shape earns a node.
Id updated(Id list, Node node) {
  Node question = node;
  question.previous = list;
  question.stacks = {};
  const uint64_t key = hash_bytes({reinterpret_cast<const char*>(&question), sizeof question});
  if (idle_updates.find(key) != nullptr) return list;

  bool is_idle = node.child_last_node != 0 && node.child_last_node == list;
  for (Id id = list; id != 0 && !is_idle;) {
    const Node& known = *trace::at<Node>(id);
    is_idle = runs_the_same(known, node);
    id = known.previous < id ? known.previous : 0;
  }
  node.is_update = 1;
  if (!is_idle) return extended(list, node);
  if (idle_updates.size() >= kMaxRememberedUpdates) idle_updates.clear();
  idle_updates.set(key, true);
  return list;
}

template <typename Change>
void change(CUgraph handle, Change apply) {
  Graph graph = graphs.get(key_of(handle));
  apply(graph);
  graphs.set(key_of(handle), graph);
}

template <typename Visit>
void for_each_body(CUgraph parent, CUgraph first, Visit visit) {
  size_t left = graphs.size();
  for (CUgraph body = first; body != nullptr && left-- > 0;) {
    const Graph known = graphs.get(key_of(body));
    if (known.parent != parent) break;
    visit(body);
    body = known.next_body;
  }
}

Id contents(CUgraph handle, int depth) {
  const Graph graph = graphs.get(key_of(handle));
  Id list = graph.last_node;
  if (depth == kDeepestNesting) return list;
  for_each_body(handle, graph.first_body, [&](CUgraph body) {
    list = extended(list, child_node(contents(body, depth + 1)));
  });
  return list;
}

void forget(CUgraph handle) {
  const std::optional<Graph> graph = graphs.take(key_of(handle));
  if (!graph) return;
  for (CUgraphNode node = graph->first_handle; node_handles.get(key_of(node)).graph == handle;) {
    const auto taken = node_handles.take(key_of(node));
    if (!taken) break;
    node = taken->next;
  }
  for_each_body(handle, graph->first_body, forget);
}

}  // namespace

Node child_node(Id last_node) {
  Node node{};
  node.kind = format::EventKind::kGraphLaunch;
  node.child_last_node = last_node;
  return node;
}

void forget_graph(CUgraph graph) {
  const Guard guard(lock);
  forget(graph);
}

void add_node(CUgraph graph, const Node& node) {
  const Guard guard(lock);
  change(graph, [&](Graph& known) { known.last_node = extended(known.last_node, node); });
}

void add_node_handles(CUgraph graph, const CUgraphNode* nodes, size_t count) {
  const Guard guard(lock);
  change(graph, [&](Graph& known) {
    for (CUgraphNode node : std::span(nodes, count)) {
      if (node_handles.get(key_of(node)).graph == graph) continue;
      if (node_handles.set(key_of(node), {graph, known.first_handle})) known.first_handle = node;
    }
  });
}

CUgraph graph_of(CUgraphNode node) {
  const Guard guard(lock);
  return node_handles.get(key_of(node)).graph;
}

void add_body(CUgraph graph, CUgraph body) {
  const Guard guard(lock);
  if (graphs.get(key_of(body)).parent == graph) return;
  forget(body);
  graphs.set(key_of(body), {0, nullptr, nullptr, graph, graphs.get(key_of(graph)).first_body});
  change(graph, [&](Graph& known) { known.first_body = body; });
}

Id contents_of(CUgraph graph) {
  const Guard guard(lock);
  return contents(graph, 0);
}

void add_captured_node(uint64_t capture, const Node& node) {
  const Guard guard(lock);
  captures.set(capture + 1, extended(captures.get(capture + 1), node));
}

void end_capture(uint64_t capture, CUgraph graph) {
  const Guard guard(lock);
  const Node captured = child_node(captures.take(capture + 1).value_or(0));
  change(graph, [&](Graph& known) { known.last_node = extended(known.last_node, captured); });
}

void set_executable(CUgraphExec executable, Id last_node) {
  const Guard guard(lock);
  executables.set(key_of(executable), last_node);
}

void forget_executable(CUgraphExec executable) {
  const Guard guard(lock);
  executables.take(key_of(executable));
}

Id contents_of(CUgraphExec executable) {
  if (const Id known = executables.peek(key_of(executable))) return known;
  const Guard guard(lock);
  return executables.get(key_of(executable));
}

void update_node(CUgraph graph, const Node& node) {
  if (graph == nullptr) return trace::count_dropped(format::Section::kGraphNodes);
  const Guard guard(lock);
  change(graph, [&](Graph& known) { known.last_node = updated(known.last_node, node); });
}

void update_node(CUgraphExec executable, const Node& node) {
  const Guard guard(lock);
  const Id old = executables.get(key_of(executable));
  const Id list = updated(old, node);
  if (list != old) executables.set(key_of(executable), list);
}

}  // namespace gpushim::objects
