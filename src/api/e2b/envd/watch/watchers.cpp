#include "api/e2b/envd/watch/watchers.h"

namespace unclone::api::envd {

Result<std::shared_ptr<Watcher>> Watcher::start(const Call& call) {
  const std::shared_ptr<Watcher> watcher(new Watcher());  // NOLINT(*-owning-memory)
  watcher->instance_ = call.instance;
  watcher->form_.text_of = [](const Json& event) { return ',' + to_text(event); };
  watcher->source_ = TRY(watch_changes(call, watcher->form_));
  watcher->read_on();
  return watcher;
}

void Watcher::read_on() {
  // Beyond this the changes wait in the guest's kernel, which tells if it has to drop some.
  constexpr std::size_t kMostKept = std::size_t{256} << 10;
  std::unique_lock lock(mutex_);
  if (reading_ || failure_ || events_.size() > kMostKept) return;
  reading_ = true;
  lock.unlock();
  source_->next([weak = weak_from_this()](const http::Source::Piece& piece) {
    if (const std::shared_ptr<Watcher> self = weak.lock()) self->note(piece);
  });
}

void Watcher::note(const http::Source::Piece& piece) {
  std::unique_lock lock(mutex_);
  reading_ = false;
  if (piece) events_ += piece->value_or("");
  if (!piece) failure_ = piece.error();
  lock.unlock();
  read_on();
}

Result<std::string> Watcher::take_events(const Call& call) {
  // The agent answers a read of a watch in the turn in which it has a change, after that turn's
  // other calls. So once it has answered a few calls that do nothing, and nothing else, it has no
  // more.
  constexpr int kQuietCalls = 3;
  constexpr int kMostCalls = 200;
  polled_ = Clock::now();
  for (int calls = 0, quiet = 0; quiet < kQuietCalls && calls < kMostCalls; ++calls) {
    const std::uint64_t before = *form_.progress;
    TRY(call.ask(wire::StopWatch{}));
    quiet = *form_.progress == before ? quiet + 1 : 0;
  }
  std::unique_lock lock(mutex_);
  if (events_.empty() && failure_) return Failure(*failure_);
  const std::string events = std::exchange(events_, {});
  lock.unlock();
  read_on();
  return events.empty() ? events : events.substr(1);
}

bool Watcher::is_over() const {
  return instance_->death() || Clock::now() - polled_.load() > 1h;
}

Result<std::string> Watchers::start(const Call& call) {
  // Those that are over go first, as they may hold all of the guest's watches.
  std::unique_lock lock(mutex_);
  std::erase_if(watchers_, [](const auto& entry) { return entry.second->is_over(); });
  lock.unlock();
  std::shared_ptr<Watcher> watcher = TRY(Watcher::start(call));
  std::string id = to_hex(random_bytes(8));
  lock.lock();
  watchers_[{call.sandbox, id}] = std::move(watcher);
  return id;
}

Result<std::shared_ptr<Watcher>> Watchers::find(const SandboxId& sandbox, const std::string& id) {
  const std::scoped_lock lock(mutex_);
  const auto found = watchers_.find({sandbox, id});
  if (found != watchers_.end() && !found->second->is_over()) return found->second;
  return fail(Fault::not_found,
              "there is no such watch; a watch ends at a pause, or an hour after its last poll");
}

void Watchers::remove(const SandboxId& sandbox, const std::string& id) {
  const std::scoped_lock lock(mutex_);
  watchers_.erase({sandbox, id});
}

}  // namespace unclone::api::envd
