#include "probes/drawer.h"

#include "base/bytes.h"
#include "base/random.h"
#include "base/text/text.h"

namespace unclone::probes {

void Drawer::start(std::string_view tag) {
  tag.copy(counter_.tag.data(), counter_.tag.size());
  total_ = 0;
  for (std::jthread& thread : threads_) thread = std::jthread([this] { draw_until_stopped(); });
  while (std::atomic_ref(counter_.begun) < kAround) std::this_thread::yield();
}

void Drawer::draw_until_stopped() {
  const std::atomic_ref begun(counter_.begun);
  Clock::time_point now = Clock::now();
  for (std::uint64_t number = begun; total_ == 0 || number < total_; number = begun) {
    if (!begun.compare_exchange_weak(number, number + 1)) continue;
    draws_.at(number % kKept) = {random_number(), now};
    for (const auto next = now + kPace; total_ == 0 && now < next;) now = Clock::now();
  }
}

void Drawer::stop_at(std::uint64_t total) {
  total_ = std::max<std::uint64_t>(total, 1);
  threads_ = {};
}

Result<void> Drawer::check_kept(std::uint64_t first, std::uint64_t count) const {
  if (first + count <= counter_.begun && counter_.begun - first <= kKept) return {};
  return fail(Fault::timeout, "draw {} is not among the last {} of {}", first, kKept,
              counter_.begun);
}

Result<std::string> Drawer::values(std::uint64_t first, std::uint64_t count) const {
  TRY(check_kept(first, count));
  std::string raw;
  for (std::uint64_t at = first; at < first + count; ++at)
    raw += bytes_of(draws_.at(at % kKept).value);
  return to_hex(raw);
}

Result<std::string> Drawer::clock_around(std::uint64_t first) const {
  TRY(check_kept(first - kAround, 2 * kAround));
  const Clock::time_point before = draws_.at((first - kAround) % kKept).time;
  const Clock::time_point after = draws_.at((first + kAround - 1) % kKept).time;
  return fmt::format("{}ns+{}s", before.time_since_epoch().count(), (after - before) / 5s * 5);
}

}  // namespace unclone::probes
