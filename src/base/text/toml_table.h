// A table of a TOML file that a person wrote. Every mistake is reported with its file and line.
//
// A key that is absent leaves the value that it would be read into as it is.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"

namespace unclone {

/// The file's text, in UTF-8 even if it was saved as UTF-16. At most 1 MiB.
Result<std::string> read_toml_file(const Path& file);

class TomlTable {
 public:
  using TextSink = std::function<Result<void>(std::string_view)>;
  using PairSink = std::function<Result<void>(std::string_view, std::string_view)>;

  static Result<TomlTable> parse(std::string_view text, const Path& file);

  /// Refuses any other key, and suggests the nearest. Letter case does not matter in these keys.
  Result<void> allow_only(const std::vector<std::string_view>& keys) const;
  Result<void> require(std::string_view key) const;

  /// A number or a truth value is passed on as its text.
  Result<void> with_text(std::string_view key, const TextSink& sink) const;
  /// One string counts as a list of one.
  Result<void> with_list(std::string_view key, const TextSink& sink) const;
  /// The entries of a table of strings, in the file's order.
  Result<void> with_pairs(std::string_view key, const PairSink& sink) const;
  /// The tables of [[key]], or the one of [key].
  Result<std::vector<TomlTable>> tables(std::string_view key) const;
  /// The same, but an entry that is no table stands for one that has it under `main_key`.
  std::vector<TomlTable> entries(std::string_view key, std::string_view main_key) const;

  Result<void> read(std::string_view key, std::string& value) const;
  Result<void> read_number(std::string_view key, std::uint32_t& value, std::uint32_t least,
                           std::uint32_t most) const;

  template <class T, class Parser>
  Result<void> read(std::string_view key, T& value, Parser parser) const {
    return with_text(key, [&](std::string_view text) -> Result<void> {
      value = TRY(parser(text));
      return {};
    });
  }

  template <class T, class Parser>
  Result<void> read_list(std::string_view key, std::vector<T>& values, Parser parser) const {
    return with_list(key, [&](std::string_view text) -> Result<void> {
      values.push_back(TRY(parser(text)));
      return {};
    });
  }

 private:
  struct Node;
  explicit TomlTable(std::shared_ptr<const Node> node) : node_(std::move(node)) {}

  std::shared_ptr<const Node> node_;
};

}  // namespace unclone
