#include "templates/dockerfile/build_log.h"

#include "base/text/text.h"

namespace unclone::templates::dockerfile {
namespace {

constexpr std::size_t kShortId = 12;

/// Takes `prefix` off `text`, if it is there.
bool skip(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

/// Of "3/5...", 2. Past the end if that is no such number.
std::size_t index_in(std::string_view text) {
  return parse_number<std::size_t>(text.substr(0, text.find('/'))).value_or(0) - 1;
}

}  // namespace

bool BuildLog::take(const std::string& line) {
  if (take_heading(line)) return false;
  std::string_view rest = line;
  if (skip(rest, "--> Using cache ")) {
    if (step_ != nullptr && !step_->key.empty()) (*progress_)(Tell::step, "cached");
    return false;
  }
  if (skip(rest, "--> ") && is_hex(rest, kShortId)) {
    note_image(rest);
    return false;
  }
  if (is_hex(line, 64) || line.starts_with("Successfully tagged localhost/result")) return false;
  (*progress_)(Tell::detail, line);
  return true;
}

/// "[1/2] STEP 3/5: RUN make", or "[2/2] COMMIT". One stage alone has no number.
bool BuildLog::take_heading(std::string_view line) {
  std::size_t stage = 0;
  if (skip(line, "[")) {
    stage = index_in(line);
    line.remove_prefix(std::min(line.find(' '), line.size()));
    skip(line, " ");
  }
  if (line.starts_with("COMMIT localhost/result")) return true;
  if (!skip(line, "STEP ") || stage >= plan_->stages.size()) return false;
  const std::size_t index = index_in(line);
  if (index >= plan_->stages[stage].size()) return false;
  stage_ = stage;
  step_ = &plan_->stages[stage][index];
  if (!step_->is_added) (*progress_)(Tell::step, "line " + step_->name);
  return true;
}

void BuildLog::note_image(std::string_view id) {
  if (steps_.size() == 4 * kMostInstructions) return;
  steps_.emplace(id);
  stages_[stage_] = id;
}

Error BuildLog::explain(Error error) const {
  error.message = fmt::format("{}: {}", step_ == nullptr ? "1" : step_->name, error.message);
  return error;
}

}  // namespace unclone::templates::dockerfile
