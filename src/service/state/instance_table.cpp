#include "service/state/instance_table.h"

#include "vmm/console.h"

namespace unclone::service {

std::optional<WorkFolder> InstanceTable::replace(const SandboxId& id,
                                                 std::shared_ptr<Instance> instance,
                                                 const Error& cause) {
  if (instance && find(id) == instance) return std::nullopt;
  std::string so_far = console(id);
  std::unique_lock lock(mutex_);
  const auto earlier = instances_.extract(id);
  if (instance) instances_.emplace(id, std::move(instance));
  if (!so_far.empty()) past_consoles_[id] = std::move(so_far);
  lock.unlock();
  return earlier ? earlier.mapped()->stop(cause) : std::nullopt;
}

void InstanceTable::forget(const SandboxId& id) {
  replace(id, nullptr, {Fault::not_found, fmt::format("sandbox {} was removed", id)});
  const std::scoped_lock lock(mutex_);
  past_consoles_.erase(id);
}

std::shared_ptr<Instance> InstanceTable::find(const SandboxId& id) {
  const std::scoped_lock lock(mutex_);
  const auto found = instances_.find(id);
  return found == instances_.end() ? nullptr : found->second;
}

InstanceTable::Entries InstanceTable::all() {
  const std::scoped_lock lock(mutex_);
  return instances_;
}

std::string InstanceTable::console(const SandboxId& id) {
  const std::shared_ptr<Instance> instance = find(id);
  std::string text = instance ? instance->console() : "";
  const std::scoped_lock lock(mutex_);
  if (const auto past = past_consoles_.find(id); past != past_consoles_.end())
    text.insert(0, past->second);
  return text.substr(text.size() - std::min(text.size(), vmm::Console::kKept));
}

}  // namespace unclone::service
