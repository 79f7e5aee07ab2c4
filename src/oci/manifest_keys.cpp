#include "oci/manifest_keys.h"

#include <algorithm>
#include <array>
#include <set>

#include <nlohmann/json.hpp>

#include "base/text/text.h"
#include "oci/blob.h"

namespace unclone::oci {
namespace {

/// The keys whose values have keys of the specifications in them.
constexpr auto kStructureKeys =
    std::to_array<std::string_view>({"config", "layers", "manifests", "platform", "subject"});
constexpr auto kOtherSpecifiedKeys = std::to_array<std::string_view>(
    {"annotations", "architecture", "artifactType", "data", "digest", "features", "fsLayers",
     "history", "mediaType", "os", "os.features", "os.version", "schemaVersion", "signatures",
     "size", "urls", "variant"});

bool could_pass_for_another(std::string_view key) {
  const auto resembles = [&, folded = to_lower(key)](std::string_view known) {
    return key != known && key.size() == known.size() && folded == to_lower(known);
  };
  return std::ranges::any_of(key, [](unsigned char letter) { return letter >= 0x80; }) ||
         std::ranges::any_of(kStructureKeys, resembles) ||
         std::ranges::any_of(kOtherSpecifiedKeys, resembles);
}

/// It goes by the parser's events, as a parsed document has already lost its repeated keys.
class KeyCheck final : public nlohmann::json::json_sax_t {
 public:
  const Result<void>& outcome() const { return outcome_; }

  bool key(std::string& name) override {
    Level& level = levels_.back();
    if (!level.checked) return true;
    level.checks_next = std::ranges::count(kStructureKeys, name) != 0;
    if (could_pass_for_another(name)) {
      outcome_ = fail(Fault::invalid, "the manifest's key {} could pass for another", shown(name));
    } else if (!level.keys.insert(name).second) {
      outcome_ = fail(Fault::invalid, "the manifest has the key {} twice", shown(name));
    }
    return outcome_.has_value();
  }

  bool parse_error(std::size_t /*at*/, const std::string& /*token*/,
                   const nlohmann::json::exception& /*error*/) override {
    outcome_ = fail(Fault::invalid, "the manifest is not JSON");
    return false;
  }

  bool start_object(std::size_t /*size*/) override { return enter(); }
  bool start_array(std::size_t /*size*/) override { return enter(); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }

  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(std::int64_t /*value*/) override { return true; }
  bool number_unsigned(std::uint64_t /*value*/) override { return true; }
  bool number_float(double /*value*/, const std::string& /*text*/) override { return true; }
  bool string(std::string& /*value*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }

 private:
  struct Level {
    bool checked = false;
    bool checks_next = false;
    std::set<std::string> keys;
  };

  bool enter() {
    const bool checked = levels_.empty() || levels_.back().checks_next;
    levels_.push_back({checked, checked, {}});
    return true;
  }

  bool leave() {
    levels_.pop_back();
    return true;
  }

  std::vector<Level> levels_;
  Result<void> outcome_;
};

}  // namespace

Result<void> check_manifest_keys(std::string_view json) {
  KeyCheck check;
  nlohmann::json::sax_parse(json, &check);
  return check.outcome();
}

}  // namespace unclone::oci
