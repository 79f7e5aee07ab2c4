#include "audit/driver.h"

#include <algorithm>

#include "audit/driver_call.h"
#include "base/io/wait.h"
#include "base/text/text.h"

namespace unclone::audit {
namespace {

constexpr const char* kContract = "v1";
constexpr std::size_t kLongestId = 256;

/// An ID comes back to the driver as an argument, which no shell or option parser may misread.
bool is_drivers_id(std::string_view id) {
  constexpr std::string_view kAllowed =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.:/@+=";
  constexpr std::size_t kAllowedFirst = kAllowed.find('-');
  return !id.empty() && id.size() <= kLongestId && kAllowed.find(id[0]) < kAllowedFirst &&
         id.find_first_not_of(kAllowed) == std::string_view::npos &&
         id.find("..") == std::string_view::npos;
}

}  // namespace

Result<std::string> Driver::prepare(const std::string& template_name) {
  return about("the driver's prepare", create("sandbox", "prepare", template_name));
}

Result<std::string> Driver::snapshot(const std::string& sandbox) {
  return about("the driver's snapshot", create("snapshot", "snapshot", sandbox));
}

Result<std::string> Driver::clone(const std::string& snapshot) {
  return about("the driver's clone", create("sandbox", "clone", snapshot));
}

Result<std::string> Driver::create(const std::string& kind, const std::string& operation,
                                   const std::string& from) {
  TRY(check_interrupted());
  const DriverReply reply = call_driver({.arguments = {program_, kContract, operation, from},
                                         .timeout = timeout_,
                                         .outlasts_stop = true});
  const Creation creation{kind, std::string(trim(reply.output))};
  if (!is_drivers_id(creation.id)) {
    if (reply.was_cut_short || reply.outcome) {
      progress_(Tell::step, fmt::format("the driver's {} gave no ID, and may have left a {} behind",
                                        operation, kind));
    }
    TRY(reply.outcome);
    return fail(Fault::failed, "it must print an ID and nothing else{}",
                quote_tail(reply.output, 3));
  }
  // Noted even if the call failed: a driver prints the ID as soon as there is something to remove.
  const std::scoped_lock lock(mutex_);
  if (std::ranges::count(created_, creation) != 0) {
    return fail(Fault::failed, "{} is not a new {}", creation.id, kind);
  }
  created_.push_back(creation);
  TRY(reply.outcome);
  return creation.id;
}

Result<std::string> Driver::execute(const std::string& sandbox, const std::string& script,
                                    std::string_view input) const {
  TRY(check_interrupted());
  DriverReply reply =
      call_driver({.arguments = {program_, kContract, "execute", sandbox, "sh", "-c", script},
                   .input = input,
                   .timeout = timeout_});
  TRY(about(fmt::format("the driver's execute in {}", sandbox), reply.outcome));
  return std::move(reply.output);
}

Result<void> Driver::remove_sandbox(const std::string& sandbox) {
  return remove({"sandbox", sandbox});
}

Result<void> Driver::remove(const Creation& creation) {
  // Forgotten first, as the platform may give the ID to another clone before this call ends.
  std::unique_lock lock(mutex_);
  std::erase(created_, creation);
  lock.unlock();
  const DriverReply reply =
      call_driver({.arguments = {program_, kContract, "remove", creation.kind, creation.id},
                   .timeout = timeout_,
                   .outlasts_stop = true});
  lock.lock();
  if (!reply.outcome) created_.push_back(creation);
  return about(fmt::format("the driver's remove of {} {}", creation.kind, creation.id),
               reply.outcome);
}

std::vector<std::string> Driver::remove_all() {
  std::vector<Creation> all = created_;
  if (stop_signal() != 0 && !all.empty()) progress_(Tell::step, "removing what was created");
  // A platform may refuse to remove a snapshot that sandboxes still use.
  std::ranges::partition(all, [](const Creation& one) { return one.kind == "sandbox"; });
  std::vector<std::string> left;
  for (const Creation& creation : all) {
    if (const Result<void> removed = remove(creation); !removed) {
      progress_(Tell::step, removed.error().message);
      left.push_back(fmt::format("{} {}", creation.kind, creation.id));
    }
  }
  created_.clear();
  if (!left.empty()) progress_(Tell::step, "left behind, for you to remove: " + join(left, ", "));
  return left;
}

}  // namespace unclone::audit
