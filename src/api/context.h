// All that routes may use. The catalog, the store and the steps of operations are not in it.
#pragma once

#include "api/log.h"
#include "api/proxy/proxy.h"
#include "fleet/local_node.h"
#include "service/operations/checkpoint.h"
#include "service/operations/create.h"
#include "service/operations/credentials.h"
#include "service/operations/diff.h"
#include "service/operations/fork.h"
#include "service/operations/reconfigure.h"
#include "service/operations/rollback.h"
#include "service/operations/set_limits.h"
#include "service/operations/templates.h"
#include "service/operations/volumes.h"
#include "service/steps/pool_refill.h"

namespace unclone::api {

struct Context {
  const config::Config& config;
  const vm::Network& network;
  const service::NodeRole& node_role;
  service::Metrics& metrics;
  service::Events& events;
  service::MemoryLedger& ledger;
  service::InstanceTable& instances;
  service::DiskSpace& disk_space;
  service::Pool& pool;
  const service::SandboxLocks& sandbox_locks;
  const service::SnapshotUpkeep& upkeep;
  const service::PoolRefill& pool_refill;
  const service::Create& create;
  const service::Fork& fork;
  const service::Park& park;
  const service::Resume& resume;
  const service::Checkpoint& checkpoint;
  const service::Rollback& rollback;
  const service::SetLimits& set_limits;
  const service::Diff& diff;
  const service::Remove& remove;
  const service::Reconfigure& reconfigure;
  const service::TemplateOperations& templates;
  const service::Volumes& volumes;
  const service::CredentialOperations& credentials;
  const service::Queries& queries;
  const service::Access& access;
  service::Dialer& envd_dialer;
  proxy::Proxy& proxy;
  const Log& log;
  /// Null on a single host.
  fleet::LocalNode* node;
  std::function<void()> stop_daemon;
};

}  // namespace unclone::api
