// A Dockerfile's syntax: lines, comments, flags, here-documents and variables. It is not trusted.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/result.h"

namespace unclone::templates::dockerfile {

inline constexpr std::size_t kLargestFile = std::size_t{1} << 20;
inline constexpr std::size_t kMostInstructions = 1000;

struct Instruction {
  /// Where it begins, from 1.
  std::size_t line = 0;
  /// In upper case.
  std::string keyword;
  /// Such as "--from=build", without quotes.
  std::vector<std::string> flags;
  /// What follows them, on one line.
  std::string rest;
  /// Its here-documents, each with the line that ends it.
  struct Document {
    std::string lines;
    bool is_quoted = false;
  };
  std::vector<Document> documents;

  /// On one line, without its here-documents.
  std::string text() const;
};

struct File {
  char escape = '\\';
  std::vector<Instruction> instructions;
};

/// A mistake is reported as "LINE: cause".
Result<File> parse(std::string_view bytes);

/// Splits at white space that is not quoted. The words keep their quotes.
std::vector<std::string_view> words_of(std::string_view text, char escape);

using Variables = std::map<std::string, std::string, std::less<>>;

/// Takes off quotes and escapes, and replaces $NAME, ${NAME}, and ${NAME:-WORD} with its like.
Result<std::string> expand(std::string_view word, const Variables& variables, char escape);

}  // namespace unclone::templates::dockerfile
