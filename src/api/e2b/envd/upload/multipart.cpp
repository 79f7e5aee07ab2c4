#include "api/e2b/envd/upload/multipart.h"

#include <algorithm>
#include <map>

#include "base/text/text.h"

namespace unclone::api::envd {
namespace {

using Parameters = std::map<std::string, std::string>;

Failure bad_multipart(std::string_view why) {
  return fail(Fault::invalid, "the body is not valid multipart/form-data: {}", why);
}

/// `text` begins after the opening quote, and is left after the closing one.
/// Browsers do not escape a backslash, so one counts as an escape only before itself or a quote.
/// Clients write a quote as %22, but leave a percent sign alone. So that cannot be undone, and
/// stays as it is, as on E2B.
Result<std::string> read_quoted(std::string_view& text) {
  std::string value;
  while (!text.starts_with('"')) {
    if (text.empty()) return bad_multipart("a quote is not closed");
    if (text.starts_with(R"(\\)") || text.starts_with(R"(\")")) text.remove_prefix(1);
    value += text.front();
    text.remove_prefix(1);
  }
  text.remove_prefix(1);
  return value;
}

/// From a header's value such as `form-data; name="file"`.
Result<Parameters> read_parameters(std::string_view text) {
  Parameters parameters;
  for (std::size_t at = text.find(';'); at != std::string::npos; at = text.find(';')) {
    text = trim(text.substr(at + 1));
    if (text.empty()) break;
    const std::size_t equals = text.find_first_of("=;");
    if (equals == std::string::npos || text[equals] != '=')
      return bad_multipart("a parameter has no value");
    std::string name = to_lower(trim(text.substr(0, equals)));
    const bool quoted = text.substr(equals + 1).starts_with('"');
    text.remove_prefix(equals + (quoted ? 2 : 1));
    std::string value =
        quoted ? TRY(read_quoted(text)) : std::string(trim(text.substr(0, text.find(';'))));
    if (!parameters.emplace(std::move(name), std::move(value)).second)
      return bad_multipart("a parameter is given twice");
  }
  return parameters;
}

Result<PartHead> parse_part_head(std::string_view lines) {
  std::optional<Parameters> disposition;
  for (const std::string_view line : split(lines, '\n')) {
    const std::size_t colon = line.find(':');
    if (colon == std::string::npos) return bad_multipart("a line of a part's head has no colon");
    const std::string name = to_lower(line.substr(0, colon));
    const std::string_view value = trim(line.substr(colon + 1));
    if (name == "content-disposition" && media_type(value) == "form-data")
      disposition = TRY(read_parameters(value));
    if (name == "content-transfer-encoding" && to_lower(value) != "binary" &&
        to_lower(value) != "8bit")
      return bad_multipart("a part has a Content-Transfer-Encoding");
  }
  if (!disposition) return bad_multipart("a part has no Content-Disposition of form-data");
  return PartHead{(*disposition)["name"], (*disposition)["filename"]};
}

}  // namespace

std::string media_type(std::string_view content_type) {
  return to_lower(trim(content_type.substr(0, content_type.find(';'))));
}

Result<Multipart> Multipart::create(std::string_view content_type) {
  constexpr std::size_t kLongestBoundary = 70;
  const std::string boundary = TRY(read_parameters(content_type))["boundary"];
  if (boundary.empty() || boundary.size() > kLongestBoundary ||
      boundary.find_first_of("\r\n") != std::string::npos)
    return bad_multipart("its Content-Type needs a boundary of 1 to 70 characters");
  return Multipart(boundary);
}

Result<std::optional<Slice>> Multipart::next() {
  if (state_ == State::preamble) TRY(skip_preamble());
  if (state_ == State::head) TRY(read_head());
  if (state_ == State::epilogue && buffer_.size() > kLongestHead)
    return bad_multipart("too much follows the closing boundary");
  if (state_ != State::content) return std::nullopt;
  Slice slice = TRY(read_content());
  if (slice.data.empty() && !slice.last) return std::nullopt;
  slice.head = std::exchange(head_, std::nullopt);
  return slice;
}

Result<void> Multipart::skip_preamble() {
  preamble_size_ += TRY(read_content()).data.size();
  if (preamble_size_ > kLongestHead) return bad_multipart("it does not begin with its boundary");
  return {};
}

/// The buffer begins with the rest of the boundary's line.
Result<void> Multipart::read_head() {
  const std::size_t end = buffer_.find("\r\n\r\n");
  if (std::min(end, buffer_.size() - std::min<std::size_t>(buffer_.size(), 3)) > kLongestHead)
    return bad_multipart("a part's head is too long");
  if (end == std::string::npos) return {};
  const std::string_view head = std::string_view(buffer_).substr(0, end + 2);
  const std::size_t line_end = head.find("\r\n");
  if (!trim(head.substr(0, line_end)).empty()) return bad_multipart("text follows a boundary");
  head_ = TRY(parse_part_head(head.substr(line_end + 2)));
  buffer_.erase(0, end + 4);
  state_ = State::content;
  return {};
}

/// Takes all that cannot be the start of a delimiter, and the delimiter once it is known what
/// follows.
Result<Slice> Multipart::read_content() {
  const std::size_t found = buffer_.find(delimiter_);
  const std::size_t after = found == std::string::npos ? found : found + delimiter_.size();
  if (found == std::string::npos || buffer_.size() < after + 2) {
    const std::size_t safe = buffer_.size() - std::min(buffer_.size(), delimiter_.size() + 1);
    Slice slice{.data = buffer_.substr(0, safe)};
    buffer_.erase(0, safe);
    return slice;
  }
  const std::string_view follower = std::string_view(buffer_).substr(after, 2);
  // Otherwise a file that holds the boundary would be stored cut short.
  if (follower != "--" && !trim(follower).empty()) return bad_multipart("text follows a boundary");
  state_ = follower == "--" ? State::epilogue : State::head;
  Slice slice{.data = buffer_.substr(0, found), .last = true};
  buffer_.erase(0, after);
  return slice;
}

}  // namespace unclone::api::envd
