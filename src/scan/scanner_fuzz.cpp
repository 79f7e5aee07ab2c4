// All that a guest's memory or a rules file can hold.
#include "base/text/text.h"
#include "base/text/units.h"
#include "scan/issued/issued.h"
#include "scan/scanner.h"
#include "scan/variables.h"

namespace unclone::scan {
namespace {

void scan_by_rules(std::string_view bytes) {
  static const Rules rules{.own = {{"own", "[0-9]{4,}", true}}};
  static const Scanner scanner = Scanner::compile(rules).value();
  // Coverage does not reach into Hyperscan, so the fuzzer needs help to get past the patterns.
  static constexpr auto kLeads = std::to_array<std::string_view>(
      {"", "-----BEGIN PRIVATE KEY-----", "a://b:c@", "A_TOKEN=", "eyJhbGciOiJ9.eyJ",
       "ghp_a1B2c3D4", "8Q~a1B2c3D4", "SecretAccessKey"});
  for (const std::string_view lead : kLeads) {
    const Report report = scanner.scan(Image({{0, lead}, {lead.size(), bytes}})).value();
    for (const Finding& finding : report.findings) {
      if (printable(finding.preview) != finding.preview) std::abort();
      if (!check_allow_entry(finding.fingerprint, rules)) std::abort();
    }
  }
}

/// The input's own end is the issued value, so it must be found.
void find_own_end(std::string_view bytes) {
  const std::size_t cut = bytes.size() / 2;
  const std::string_view value = bytes.substr(cut / 2);
  if (cut > kPageSize || !is_searchable(value)) return;
  const Image image({{(9 * kPageSize) - cut, bytes}});
  const Result<std::vector<Hit>> hits = find_issued(image, {&value, 1});
  if (hits && hits->empty()) std::abort();
}

}  // namespace
}  // namespace unclone::scan

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  unclone::scan::scan_by_rules({data, size});
  unclone::scan::find_own_end({data, size});
  for (const std::string mark : {"", "\xff\xfe", "\xfe\xff"})
    unclone::scan::read_as_text(mark + std::string(data, size));
  if (!unclone::scan::is_key({data, size})) std::abort();
  unclone::best_effort(unclone::scan::parse_rules({data, size}, "rules.toml"));
  return 0;
}
