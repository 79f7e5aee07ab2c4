// Which node is to run a sandbox.
#pragma once

#include "fleet/lease_monitor.h"
#include "fleet/local_node.h"
#include "service/operations/create.h"

namespace unclone::fleet {

struct Need {
  /// The sandbox's nominal size.
  std::uint64_t memory = 0;
  /// Empty if any VMM will do, as for a template, which each kind of node bakes for itself.
  std::string compatibility;
  /// A node that has one of these in memory need fetch nothing.
  std::vector<MemoryId> images;
};

Need need_of(const catalog::Manifest& snapshot);
Result<Need> need_of(const LocalNode& self, const service::CreateRequest& request);

/// The best of `nodes`, or null if none is alive, compatible and not draining. One with room goes
/// before any without. Then what counts is its share of free memory, the image, and being `own`.
const Node* choose_node(std::span<const Node> nodes, const Need& need, std::int64_t own);

/// Empty for this node, which then says why if it cannot run the sandbox either.
std::optional<Node> choose_other_node(const LocalNode& self, const Need& need);

struct Share {
  Node node;
  std::size_t count = 0;
};

/// The children of a fork that go to other nodes, as `own` has no room for them. Each takes `each`
/// once it runs. What fits nowhere stays.
std::vector<Share> divide_fork(std::span<const Node> nodes, const Need& need, std::int64_t own,
                               std::uint64_t each, std::size_t count);

}  // namespace unclone::fleet
