// What each graph would run, as a list of nodes in the trace: see format::GraphNodeRecord.
#pragma once

#include "shim/driver/driver.h"
#include "shim/format/work.h"

namespace gpushim::objects {

// Its `previous` is filled in by whichever list it joins.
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

// The last node of a list of all that the graph holds now.
format::Id contents_of(CUgraph graph);
// A node that runs such a list.
Node child_node(format::Id last_node);

// A capture has a list of its own, since an old driver names its graph only at the end.
void add_captured_node(uint64_t capture, const Node& node);
// `graph` is null if the capture failed.
void end_capture(uint64_t capture, CUgraph graph);

void set_executable(CUgraphExec executable, format::Id last_node);
void forget_executable(CUgraphExec executable);
format::Id contents_of(CUgraphExec executable);

// A node's parameters were replaced. The old node stays listed, since its handle may be unknown.
void update_node(CUgraph graph, const Node& node);
void update_node(CUgraphExec executable, const Node& node);

}  // namespace gpushim::objects
