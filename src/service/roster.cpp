#include "service/roster.h"

#include "vmm/console.h"

namespace unclone::service {

std::optional<WorkFolder> Roster::replace(const SandboxId& id, std::shared_ptr<Resident> resident,
                                          const Error& cause) {
  if (resident && find(id) == resident) return std::nullopt;
  std::string so_far = console(id);
  std::unique_lock lock(mutex_);
  const auto earlier = residents_.extract(id);
  if (resident) residents_.emplace(id, std::move(resident));
  if (!so_far.empty()) past_consoles_[id] = std::move(so_far);
  lock.unlock();
  return earlier ? earlier.mapped()->stop(cause) : std::nullopt;
}

void Roster::forget(const SandboxId& id) {
  replace(id, nullptr, {Fault::not_found, fmt::format("sandbox {} was removed", id)});
  const std::scoped_lock lock(mutex_);
  past_consoles_.erase(id);
}

std::shared_ptr<Resident> Roster::find(const SandboxId& id) {
  const std::scoped_lock lock(mutex_);
  const auto found = residents_.find(id);
  return found == residents_.end() ? nullptr : found->second;
}

Roster::Entries Roster::all() {
  const std::scoped_lock lock(mutex_);
  return residents_;
}

std::string Roster::console(const SandboxId& id) {
  const std::shared_ptr<Resident> resident = find(id);
  std::string text = resident ? resident->console() : "";
  const std::scoped_lock lock(mutex_);
  if (const auto past = past_consoles_.find(id); past != past_consoles_.end())
    text.insert(0, past->second);
  return text.substr(text.size() - std::min(text.size(), vmm::Console::kKept));
}

}  // namespace unclone::service
