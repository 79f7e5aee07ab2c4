#include "templates/dockerfile/instructions.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "base/text/text.h"
#include "base/text/unicode.h"
#include "base/text/units.h"

namespace unclone::templates::dockerfile {
namespace {

constexpr std::array<std::string_view, 18> kKeywords = {
    "ADD",    "ARG",   "CMD",         "COPY",  "ENTRYPOINT", "ENV",
    "EXPOSE", "FROM",  "HEALTHCHECK", "LABEL", "MAINTAINER", "ONBUILD",
    "RUN",    "SHELL", "STOPSIGNAL",  "USER",  "VOLUME",     "WORKDIR"};
constexpr std::string_view kBlanks = " \t";
constexpr std::size_t kMostDocuments = 100;

bool is_name_character(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_';
}

/// Removes the first word from `text`, with the white space around it.
std::string_view take_word(std::string_view& text, char escape) {
  text = trim(text);
  char quote = 0;
  std::size_t end = 0;
  for (; end < text.size() && (quote != 0 || kBlanks.find(text[end]) == std::string_view::npos);
       ++end) {
    if (text[end] == escape && quote != '\'') {
      ++end;
    } else if (text[end] == quote) {
      quote = 0;
    } else if (quote == 0 && (text[end] == '"' || text[end] == '\'')) {
      quote = text[end];
    }
  }
  const std::string_view word = text.substr(0, end);
  text = trim(text.substr(word.size()));
  return word;
}

class Expansion {
 public:
  /// Without variables, a dollar sign is plain text.
  Expansion(std::string_view text, const Variables* variables, char escape)
      : rest_(text), variables_(variables), escape_(escape) {}

  /// Reads up to `end` and past it, or with 0 all that is left.
  Result<std::string> until(char end, int depth = 0) {
    constexpr int kDeepest = 32;
    if (depth > kDeepest) return fail(Fault::invalid, "variables are nested too deeply");
    std::string made;
    while (!rest_.empty()) {
      const char c = take();
      if (c == end) return made;
      made += TRY(piece(c, end, depth));
      if (made.size() > 64 * kKiB) return fail(Fault::invalid, "a value is longer than 64KiB");
    }
    if (end != 0) return fail(Fault::invalid, "a closing {} is missing", end);
    return made;
  }

 private:
  char take() {
    const char c = rest_.front();
    rest_.remove_prefix(1);
    return c;
  }

  bool skip(char wanted) { return rest_.starts_with(wanted) && take() == wanted; }

  Result<std::string> piece(char c, char end, int depth) {
    if (end == '\'') return std::string(1, c);
    if (c == escape_ && !rest_.empty()) return std::string(1, take());
    if (c == '"' || (c == '\'' && end != '"')) return until(c, depth + 1);
    if (c == '$' && variables_ != nullptr) return variable(depth);
    return std::string(1, c);
  }

  Result<std::string> variable(int depth) {
    const bool is_braced = skip('{');
    std::string name;
    while (!rest_.empty() && is_name_character(rest_.front())) name += take();
    if (name.empty() && !is_braced) return "$";
    const auto found = variables_->find(name);
    std::string value = found == variables_->end() ? "" : found->second;
    if (!is_braced || skip('}')) return value;
    const bool is_set = skip(':') ? !value.empty() : found != variables_->end();
    const char form = rest_.empty() ? '}' : take();
    std::string word = TRY(until('}', depth + 1));
    if (form == '+') return is_set ? word : "";
    if (form != '-' && form != '?') {
      return fail(Fault::invalid, "only :-, :+ and :? may follow ${{{} here", name);
    }
    if (is_set) return value;
    if (form == '-') return word;
    return fail(Fault::invalid, "{} is not set: {}", name, printable(word));
  }

  std::string_view rest_;
  const Variables* variables_;
  char escape_;
};

class Parser {
 public:
  explicit Parser(std::string_view text) : rest_(text) {}

  Result<File> run() {
    TRY(read_directives());
    while (!rest_.empty()) {
      const std::string_view line = take_line();
      if (is_blank(line)) continue;
      Instruction& instruction = file_.instructions.emplace_back(Instruction{.line = number_});
      TRY(about(std::to_string(instruction.line), read(joined(line), instruction)));
    }
    return std::move(file_);
  }

 private:
  static bool is_blank(std::string_view line) {
    return trim(line).empty() || trim(line).starts_with('#');
  }

  std::string_view take_line() {
    std::string_view line = rest_.substr(0, rest_.find('\n'));
    rest_.remove_prefix(std::min(line.size() + 1, rest_.size()));
    ++number_;
    while (line.ends_with('\r')) line.remove_suffix(1);
    return line;
  }

  /// `syntax` and `check` choose and tune a program of Docker's, so they are passed over.
  Result<void> read_directives() {
    while (rest_.starts_with('#')) {
      const std::string line = first_line(rest_.substr(1));
      const std::size_t equals = line.find('=');
      const std::string name = to_lower(trim(line.substr(0, equals)));
      if (equals == std::string::npos || (name != "syntax" && name != "check" && name != "escape"))
        break;
      take_line();
      if (name != "escape") continue;
      const std::string_view value = trim(std::string_view(line).substr(equals + 1));
      if (value != "\\" && value != "`")
        return fail(Fault::invalid, "{}: escape is \\ or `", number_);
      file_.escape = value.front();
    }
    return {};
  }

  /// With the lines that continue it.
  std::string joined(std::string_view line) {
    std::string whole;
    while (trim(line).ends_with(file_.escape)) {
      whole += line.substr(0, line.rfind(file_.escape));
      for (line = {}; is_blank(line) && !rest_.empty();) line = take_line();
      if (is_blank(line)) line = {};
    }
    whole += line;
    // Or it would swallow the next instruction once it is written out.
    whole.erase(whole.find_last_not_of(std::string(" \t\r\v\f") + file_.escape) + 1);
    return whole;
  }

  Result<void> read(std::string_view text, Instruction& instruction) {
    if (file_.instructions.size() > kMostInstructions) {
      return fail(Fault::invalid, "a Dockerfile has at most {} instructions", kMostInstructions);
    }
    std::string& keyword = instruction.keyword;
    for (const char c : take_word(text, file_.escape))
      keyword += static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
    if (std::ranges::count(kKeywords, keyword) == 0) {
      const std::optional<std::string_view> meant = nearest(keyword.substr(0, 40), kKeywords);
      return fail(Fault::invalid, "there is no instruction {}{}", printable(keyword.substr(0, 40)),
                  meant ? fmt::format("; did you mean {}?", *meant) : "");
    }
    while (text.starts_with("--")) {
      instruction.flags.push_back(TRY(Expansion(take_word(text, '\\'), nullptr, '\\').until(0)));
    }
    if (text.empty()) return fail(Fault::invalid, "{} needs an argument", keyword);
    const bool may_have_documents =
        keyword == "RUN" || keyword == "COPY" || keyword == "ADD" || keyword == "ONBUILD";
    if (may_have_documents) return read_documents(text, instruction);
    instruction.rest = text;
    return {};
  }

  /// Also closes up "<< EOF", which only newer builders understand.
  Result<void> read_documents(std::string_view text, Instruction& instruction) {
    while (!text.empty()) {
      const std::string_view before = text;
      std::string word(take_word(text, '\\'));
      const std::size_t arrows = word.find_first_not_of("0123456789");
      if (arrows == std::string::npos || word.compare(arrows, 2, "<<") != 0) {
        instruction.rest += before.substr(0, before.size() - text.size());
        continue;
      }
      const bool drops_tabs = word.compare(arrows, 3, "<<-") == 0;
      const std::size_t start = arrows + (drops_tabs ? 3 : 2);
      if (start == word.size() && names_a_document(text)) word += take_word(text, '\\');
      instruction.rest += word + (text.empty() ? "" : " ");
      if (start == word.size() || word.find('<', start) != std::string::npos) continue;
      if (instruction.documents.size() == kMostDocuments) {
        return fail(Fault::invalid, "an instruction has at most {} here-documents", kMostDocuments);
      }
      instruction.documents.push_back(TRY(read_document(word.substr(start), drops_tabs)));
    }
    return {};
  }

  /// As opposed to the right side of a shift, such as in $((1 << n)).
  static bool names_a_document(std::string_view text) {
    const std::string_view word = text.substr(0, text.find_first_of(kBlanks));
    return !word.empty() && std::ranges::all_of(word, [](char c) {
      return c == '"' || c == '\'' || (is_name_character(c) && (c < 'a' || c > 'z'));
    }) && std::isdigit(static_cast<unsigned char>(word.front())) == 0;
  }

  Result<Instruction::Document> read_document(const std::string& word, bool drops_tabs) {
    const std::string name = TRY(Expansion(word, nullptr, '\\').until(0));
    Instruction::Document document{.is_quoted = name != word};
    while (!rest_.empty()) {
      std::string_view line = take_line();
      document.lines.append(line).append("\n");
      while (drops_tabs && line.starts_with('\t')) line.remove_prefix(1);
      if (line == name) return document;
    }
    return fail(Fault::invalid, "no line ends the here-document {}", printable(name.substr(0, 40)));
  }

  std::string_view rest_;
  std::size_t number_ = 0;
  File file_;
};

}  // namespace

std::string Instruction::text() const {
  std::string whole = keyword;
  for (const std::string& flag : flags) {
    whole += ' ';
    for (const char c : flag) {
      if (std::string_view(" \t\"'\\").find(c) != std::string_view::npos) whole += '\\';
      whole += c;
    }
  }
  return whole + ' ' + rest;
}

Result<File> parse(std::string_view bytes) {
  const std::optional<std::string> text = decode_text(bytes);
  if (!text || text->find('\0') != std::string::npos)
    return fail(Fault::invalid, "1: it is not text");
  return Parser(*text).run();
}

std::vector<std::string_view> words_of(std::string_view text, char escape) {
  std::vector<std::string_view> words;
  for (text = trim(text); !text.empty();) words.push_back(take_word(text, escape));
  return words;
}

Result<std::string> expand(std::string_view word, const Variables& variables, char escape) {
  return Expansion(word, &variables, escape).until(0);
}

}  // namespace unclone::templates::dockerfile
