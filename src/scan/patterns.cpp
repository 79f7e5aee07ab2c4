#include "scan/patterns.h"

#include <hs/hs.h>

#include <numeric>
#include <vector>

#include "base/text/text.h"

namespace unclone::scan {

Result<Patterns> Patterns::compile(std::span<const std::string> expressions, Starts starts) {
  Patterns patterns;
  if (expressions.empty()) return patterns;
  if (hs_valid_platform() != HS_SUCCESS) {
    return fail(Fault::internal, "this CPU lacks instructions that the pattern search needs");
  }
  std::vector<const char*> texts;
  texts.reserve(expressions.size());
  for (const std::string& expression : expressions) texts.push_back(expression.c_str());
  const std::vector<unsigned> flags(texts.size(),
                                    starts == Starts::tracked ? HS_FLAG_SOM_LEFTMOST : 0);
  std::vector<unsigned> ids(texts.size());
  std::iota(ids.begin(), ids.end(), 0U);
  hs_database_t* database = nullptr;
  hs_compile_error_t* error = nullptr;
  if (hs_compile_multi(texts.data(), flags.data(), ids.data(), texts.size(), HS_MODE_BLOCK, nullptr,
                       &database, &error) != HS_SUCCESS) {
    const std::string reason = error ? printable(error->message) : "no reason is given";
    hs_free_compile_error(error);
    return fail(Fault::invalid, "cannot be compiled: {}", reason);
  }
  patterns.database_ = {database, hs_free_database};
  return patterns;
}

Result<bool> Patterns::search(std::string_view text, Sink sink) const {
  if (!database_ || text.empty()) return true;
  hs_scratch_t* scratch = nullptr;
  if (hs_alloc_scratch(database_.get(), &scratch) != HS_SUCCESS) {
    return fail(Fault::internal, "cannot allocate memory for the pattern search");
  }
  const std::unique_ptr<hs_scratch_t, decltype(&hs_free_scratch)> owner(scratch, hs_free_scratch);
  const auto on_match = [](unsigned id, unsigned long long start, unsigned long long end, unsigned,
                           void* context) {
    return (*static_cast<Sink*>(context))(id, start, end) ? 0 : 1;
  };
  const hs_error_t outcome =
      hs_scan(database_.get(), text.data(), text.size(), 0, scratch, on_match, &sink);
  if (outcome == HS_SUCCESS || outcome == HS_SCAN_TERMINATED) return outcome == HS_SUCCESS;
  return fail(Fault::internal, "the pattern search failed with error {}", outcome);
}

}  // namespace unclone::scan
