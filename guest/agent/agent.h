// The agent's one loop: it waits for the host and the workload, and answers calls.
#pragma once

#include "agent/boot/image.h"
#include "agent/connection_table.h"
#include "agent/files/watch_table.h"
#include "agent/files/workers.h"
#include "agent/holders.h"
#include "agent/port.h"
#include "agent/processes/hooks.h"
#include "agent/processes/process_table.h"
#include "agent/processes/workload.h"
#include "agent/secrets.h"
#include "agent/storage/container_storage.h"
#include "agent/writable_disk.h"
#include "renew/plan.h"
#include "renew/study.h"
#include "wire/certificate.h"

namespace unclone::agent {

class Agent {
 public:
  Agent(Port port, Workload workload, WritableDisk disk)
      : port_(std::move(port)), workload_(std::move(workload)), disk_(std::move(disk)) {}

  /// Returns only if it cannot go on.
  Result<void> serve();

 private:
  using Call = std::uint32_t;

  void turn(const Fd& child_events);
  void dispatch(wire::Frame& frame);
  template <class... Requests>
  bool dispatch_among(const wire::Frame& frame);
  template <class Request>
  void take(Call call, const Request& request);

  template <class Request>
  Result<void> start_file_call(Call call, const Request& request);
  void reply_if_failed(Call call, const Result<void>& taken);

  // Answered later, when the folder, the process or the watch is ready.
  void take(Call call, const wire::StartProcess& request);
  void take(Call call, const wire::StartWatch& request);
  void take(Call call, const wire::ReadOutput& request);
  void take(Call call, const wire::WriteInput& request);
  void take(Call call, const wire::ReadWatch& request);

  Result<wire::Welcome> answer(const wire::Hello& request);
  Result<wire::Done> answer(const wire::Prepare& request);
  Result<wire::Quiesced> answer(const wire::Quiesce& request);
  Result<wire::Renewed> answer(const wire::Renewal& request);
  static Result<wire::Done> answer(const wire::PlaceCertificate& request);
  Result<wire::Done> answer(const wire::RunHooks& request);
  Result<wire::Done> answer(const wire::Claim& request);
  Result<wire::Done> answer(const wire::PlaceSecrets& request);
  Result<wire::Holders> answer(const wire::FindHolders& request);
  Result<wire::Done> answer(const wire::ApplyImage& request);
  Result<wire::Done> answer(const wire::MountContainerStorage& request);
  static Result<wire::Done> answer(const wire::Flush& request);
  Result<wire::Done> answer(const wire::Scrub& request);
  Result<wire::ProcessList> answer(const wire::ListProcesses& request);
  Result<wire::Done> answer(const wire::Detach& request);
  Result<wire::Done> answer(const wire::Signal& request);
  Result<wire::Done> answer(const wire::Resize& request);
  Result<wire::Done> answer(const wire::StopWatch& request);
  Result<wire::Done> answer(const wire::Disconnect& request);

  Result<wire::Quiesced> inspect_workload(const renew::Census& census) const;
  Result<renew::Census> freeze_at_rest(Milliseconds timeout);
  Result<void> run_after_restore(std::string_view restore, Milliseconds timeout);

  Port port_;
  Workload workload_;
  WritableDisk disk_;
  ContainerStorage storage_;
  ProcessTable processes_;
  FileWorkers files_;
  WatchTable watches_;
  ConnectionTable connections_;
  Secrets secrets_;
  HolderSearch holders_;
  renew::Study study_;
  std::vector<std::string> environment_;
  renew::Plan plan_;
  /// A plan fits the guest only as long as the workload has not run since it was prepared.
  bool plan_fits_ = false;
  /// Found at a capture. They run once before the workload does, even if nothing is restored: they
  /// may have to undo what the hooks before the capture did.
  Hooks after_restore_;
  Milliseconds hook_timeout_{};
  /// From a Quiesce to the next call, so that a capture finds nothing in the channel.
  bool silent_ = false;
};

}  // namespace unclone::agent
