// What starts a build, through to its steps. The same bytes are also tried as a variable's value.
#include "api/e2b/builds/expansion.h"
#include "api/e2b/builds/translation.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  namespace builder = unclone::api::builder;
  const std::string text(data, size);
  const unclone::image::Recipe parent{.environment = {"A=1", "EMPTY="}};
  const auto expanded = builder::expand(text, parent.environment);
  if (expanded && text.find('$') == std::string::npos && *expanded != text) std::abort();

  for (const std::string& body :
       {text, R"({"fromImage": "x", "steps": [{"type": "ENV", "args": [)" + text + "]}]}",
        R"({"fromImage": "x", "steps": [{"filesHash": ")" + std::string(64, '0') +
            R"(", "type": "COPY", "args": [)" + text + "]}]}"}) {
    const auto definition = builder::Definition::parse(body);
    if (!definition) continue;
    builder::Translation translation;
    unclone::image::Recipe recipe;
    const auto steps = translation.write(*definition, recipe, parent);
    if (steps && steps->size() != translation.stages().size()) std::abort();
  }
  return 0;
}
