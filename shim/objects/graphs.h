// What each graph would run, as a list of nodes in the trace's heap: see format::GraphNodeRecord.
#pragma once

#include "shim/driver/driver.h"
#include "shim/trace/collection.h"

namespace gpushim::objects {

// Its `previous` is filled in by whichever list it joins. What it refers to must be pinned.
using Node = format::GraphNodeRecord;

// Ends the graph that had this handle, if any.
void forget_graph(CUgraph graph);

void add_node(CUgraph graph, const Node& node);
// So that a later change to the node can be traced to its graph.
void add_node_handles(CUgraph graph, const CUgraphNode* nodes, size_t count);
// Null if the node's handle came by a route that the shim does not follow.
CUgraph graph_of(CUgraphNode node);
// The program may add to `body` until `graph` is instantiated.
void add_body(CUgraph graph, CUgraph body);

// A list of all that the graph holds now, pinned for as long as this lives.
class Contents {
 public:
  Contents(CUgraph graph, trace::Pins& pins);
  Contents(const Contents&) = delete;
  Contents& operator=(const Contents&) = delete;
  ~Contents() { store_release(pins_.graph, 0); }

  trace::Ref last_node() const { return pins_.graph; }

 private:
  trace::Pins& pins_;
};

// A node that runs such a list.
Node child_node(trace::Ref last_node);

// A capture has a list of its own, since an old driver names its graph only at the end.
void add_captured_node(uint64_t capture, const Node& node);
// `graph` is null if the capture failed.
void end_capture(uint64_t capture, CUgraph graph);

void set_executable(CUgraphExec executable, trace::Ref last_node);
void forget_executable(CUgraphExec executable);
trace::Ref contents_of(CUgraphExec executable);

// A node's parameters were replaced. The old node stays listed, since its handle may be unknown.
void update_node(CUgraph graph, const Node& node);
void update_node(CUgraphExec executable, const Node& node);

// No list changes while this is held.
extern Lock graphs_lock;
// The latest to be made or changed first. Hold the lock.
void keep_live_graphs(trace::Collection& collection);

}  // namespace gpushim::objects
