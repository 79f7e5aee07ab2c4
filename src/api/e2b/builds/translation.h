// E2B's instructions as the steps of a recipe, and as what its sandboxes then start with.
#pragma once

#include "api/e2b/builds/definition.h"
#include "image/recipe.h"

namespace unclone::api::builder {

/// The SDKs' names for what comes before the first instruction and after the last. The
/// instructions themselves are numbered from 1.
inline constexpr const char* kBaseStage = "base";
inline constexpr const char* kFinalStage = "finalize";

class Translation {
 public:
  /// As BuildScript::write. After a failure, the last of `stages` is the one at fault.
  Result<std::vector<image::Step>> write(const Definition& definition, image::Recipe& recipe,
                                         const image::Recipe& parent);

  /// For each step. An instruction may need none.
  const std::vector<std::string>& stages() const { return stages_; }
  /// How many steps come before the first instruction that is forced.
  std::size_t unforced() const { return unforced_; }

 private:
  Result<void> follow(const Instruction& instruction);
  Result<void> copy(const Instruction& instruction);
  Result<void> set_variables(std::span<const std::string> pairs);
  Result<void> set_directory(const std::string& path);
  Result<void> set_user(const std::string& user);
  image::Step& add_script(std::string shown, std::string_view script,
                          std::initializer_list<std::string> arguments = {});
  Result<std::string> expanded(std::string_view text) const;
  void set_start(const Definition& definition, image::Recipe& recipe,
                 const image::Recipe& parent) const;

  std::vector<image::Step> steps_;
  std::vector<std::string> stages_;
  std::size_t unforced_ = SIZE_MAX;
  /// What the instructions have set, and that over the parent's.
  std::vector<std::string> own_variables_;
  std::vector<std::string> all_variables_;
  std::string user_ = "user";
  /// Empty for the user's home.
  std::string directory_;
};

}  // namespace unclone::api::builder
