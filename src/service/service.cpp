#include "service/service.h"

namespace unclone::service {

Service::Service(config::Config settings, snapshots::Repository& stored, vm::Factory& factory,
                 Events::Listener log)
    : config(std::move(settings)),
      repository(stored),
      vms(factory),
      events(metrics, std::move(log)) {}

}  // namespace unclone::service
