#include "api/e2b/filters.h"

#include <ctime>

#include "base/text/text.h"
#include "http/message.h"
#include "service/steps/sandbox_plan.h"

namespace unclone::api::e2b {

Result<std::int64_t> parse_moment(const std::string& text) {
  std::tm parts{};
  const char* rest = ::strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
  std::string fraction;
  if (rest != nullptr && *rest == '.') {
    const std::string_view after = std::string_view(rest).substr(1);
    fraction = after.substr(0, after.find_first_not_of("0123456789"));
    rest = std::next(rest, std::ssize(fraction) + 1);
  }
  if (rest != nullptr) rest = ::strptime(rest, "%z", &parts);
  if (rest == nullptr || *rest != '\0')
    return fail(Fault::invalid, "give a time such as 2030-01-31T12:00:00Z");
  fraction.resize(3, '0');
  const std::int64_t offset = parts.tm_gmtoff;  // timegm clears it.
  return ((::timegm(&parts) - offset) * 1000) + parse_number<std::int64_t>(fraction).value_or(0);
}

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
