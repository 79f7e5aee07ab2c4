// What an MCP client sends. Fuzzers do not link the command line, so its headers are named from
// here.
#include "message.h"
#include "parameters.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  namespace mcp = unclone::cli::mcp;
  const mcp::Parameters parameters = {{"a", ""}, {"b", "", 1, 1, 9}, {"c", "", false}};
  for (mcp::Message& message : mcp::read_line({data, size}).messages) {
    if (message.problem) continue;
    if (!message.params.at("_meta").is_object()) std::abort();
    const auto arguments = mcp::checked_arguments(parameters, message.params["arguments"]);
    if (arguments && (!arguments->at("a").is_string() || arguments->at("b").get<int>() > 9))
      std::abort();
  }
  return 0;
}
