#include "api/e2b/filters.h"

#include "http/message.h"
#include "service/steps/sandbox_plan.h"

namespace unclone::api::e2b {

Result<std::vector<catalog::Label>> read_wanted_metadata(const std::string& text) {
  http::Request inner;
  TRY(http::parse_target('?' + text, inner));
  if (inner.query.size() > service::kMostLabels)
    return fail(Fault::invalid, "give at most {} entries", service::kMostLabels);
  std::vector<catalog::Label> labels;
  for (const auto& [name, value] : inner.query) {
    catalog::Label& label = labels.emplace_back();
    label.name = TRY(http::percent_decode(name, false));
    label.value = TRY(http::percent_decode(value, false));
  }
  return labels;
}

}  // namespace unclone::api::e2b
