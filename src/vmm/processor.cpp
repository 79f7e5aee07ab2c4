#include "vmm/processor.h"

#include <map>

#include "base/io/file.h"
#include "base/text/text.h"

namespace unclone::vmm {

std::string host_processor() {
  static const std::string kDescription = [] {
    const std::string text = read_file("/proc/cpuinfo").value_or("");
    std::map<std::string_view, std::string_view> fields;
    for (const std::string_view line : split(text, '\n')) {
      const std::size_t colon = line.find(':');
      fields.emplace(trim(line.substr(0, colon)), trim(line.substr(colon + 1)));
    }
    return fmt::format("{} ({}/{})", fields["model name"], fields["cpu family"], fields["model"]);
  }();
  return kDescription;
}

}  // namespace unclone::vmm
