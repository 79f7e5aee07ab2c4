// The tools read_file, write_file and edit_file.
#include <array>

#include "base/text/base64.h"
#include "base/text/unicode.h"
#include "cli/mcp/excerpt.h"
#include "cli/mcp/tools/tools.h"

namespace unclone::cli::mcp {
namespace {

constexpr std::size_t kLargestEdited = 16 * kMiB;

/// Calls run side by side, and two edits of one file would each undo the other.
class WriteLocks {
 public:
  std::unique_lock<std::mutex> take(const std::string& sandbox) {
    return std::unique_lock(locks_.at(std::hash<std::string>()(sandbox) % locks_.size()));
  }

 private:
  std::array<std::mutex, 64> locks_;
};

/// Stops once it has more than `enough`.
Result<std::string> fetch_content(const Call& call, const std::string& sandbox, std::size_t offset,
                                  std::size_t enough) {
  std::string content;
  ApiCall get = files_call("GET", sandbox, "", call.text("path"));
  get.query.emplace_back("offset", std::to_string(offset));
  get.download = [&](std::string_view bytes) -> Result<void> {
    if (content.append(bytes).size() > enough) return fail(Fault::too_large, "that is enough");
    return {};
  };
  const Result<Json> fetched = call.ask(std::move(get));
  if (!fetched && content.size() <= enough) return Failure(fetched.error());
  return content;
}

Result<Json> store_content(const Call& call, const std::string& sandbox, std::string_view content) {
  ApiCall put = files_call("PUT", sandbox, "", call.text("path"));
  put.upload = [&](std::span<char> room) -> Result<std::size_t> {
    const std::size_t count = content.copy(room.data(), room.size());
    content.remove_prefix(count);
    return count;
  };
  return call.ask(std::move(put));
}

Result<Reply> read_file_tool(Sandboxes& sandboxes, Call& call) {
  const std::string id = TRY(sandboxes.use_running(call));
  const bool encodes = call.flag("base64");
  const std::size_t offset = call.number("offset");
  const std::size_t size = encodes ? kExcerptSize / 4 * 3 : kExcerptSize;
  const std::string content = TRY(fetch_content(call, id, offset, size));
  const std::string_view piece =
      encodes ? std::string_view(content).substr(0, size) : start_of(content, size);
  Reply reply{{{"bytes", piece.size()}}, encodes ? to_base64(piece) : std::string(piece)};
  if (piece.size() < content.size()) reply.facts["next_offset"] = offset + piece.size();
  if (!is_utf8(reply.text))
    reply.facts["note"] = "U+FFFD stands for bytes that are not UTF-8; base64 gives them exactly";
  return reply;
}

Result<Reply> write_file_tool(Sandboxes& sandboxes, WriteLocks& locks, Call& call) {
  const std::optional<std::string> content =
      call.flag("base64") ? from_base64(call.text("content")) : call.text("content");
  if (!content) return fail(Fault::invalid, "content is not base64");
  const std::string id = TRY(sandboxes.use_running(call));
  const auto lock = locks.take(id);
  TRY(store_content(call, id, *content));
  return Reply{{{"bytes", content->size()}}};
}

Result<Reply> edit_file_tool(Sandboxes& sandboxes, WriteLocks& locks, Call& call) {
  const std::string old_text = call.text("old_text");
  const std::string new_text = call.text("new_text");
  if (old_text.empty()) return fail(Fault::invalid, "old_text is empty");
  const std::string id = TRY(sandboxes.use_running(call));
  const auto lock = locks.take(id);
  const std::string content = TRY(fetch_content(call, id, 0, kLargestEdited));

  std::string edited;
  std::size_t count = 0;
  std::size_t done = 0;
  for (std::size_t at = 0;
       edited.size() <= kLargestEdited && (at = content.find(old_text, done)) != std::string::npos;
       ++count) {
    edited.append(content, done, at - done).append(new_text);
    done = at + old_text.size();
  }
  if (std::max(content.size(), edited.append(content, done).size()) > kLargestEdited) {
    return fail(Fault::too_large, "the file is or would be larger than {}; use run to change it",
                format_size(kLargestEdited));
  }
  if (count == 0) {
    return fail(Fault::not_found, "old_text is not in the file; it must match exactly{}",
                content.find("\r\n") == std::string::npos ? "" : ", and lines there end in \\r\\n");
  }
  if (!call.flag("replace_all") && content.find(old_text) != content.rfind(old_text)) {
    return fail(Fault::invalid,
                "old_text is in the file more than once; add what surrounds it, or replace_all");
  }
  TRY(store_content(call, id, edited));
  return Reply{{{"replaced", count}}};
}

}  // namespace

void add_file_tools(Tools& tools, Sandboxes& sandboxes) {
  const auto locks = std::make_shared<WriteLocks>();
  const Parameter path{"path", "The file in the sandbox: absolute, or from the user's home."};
  tools.push_back(
      {"read_file",
       "Read a file in a sandbox. A long one comes in pieces: there is more as long as the reply "
       "has a next_offset. To list or search files, use run.",
       Effect::reads,
       {sandbox_parameter(),
        path,
        {"offset", "The byte to begin at, such as the last next_offset.", 0},
        {"base64", "Return base64, for a file that is not text.", false}},
       [&](Call& call) { return read_file_tool(sandboxes, call); }});
  tools.push_back({"write_file",
                   "Create or replace a file in a sandbox, whole or not at all. Missing folders "
                   "are made, and an existing file keeps its mode.",
                   Effect::overwrites,
                   {sandbox_parameter(),
                    path,
                    {"content", "All that the file is to hold."},
                    {"base64", "The content is base64.", false}},
                   [&, locks](Call& call) { return write_file_tool(sandboxes, *locks, call); }});
  tools.push_back(
      {"edit_file",
       "Replace a piece of text in a file in a sandbox, and keep every other byte. Nothing "
       "changes if the text is not found, or is found more than once without replace_all.",
       Effect::overwrites,
       {sandbox_parameter(),
        path,
        {"old_text", "The exact text to replace, with its white space."},
        {"new_text", "What takes its place."},
        {"replace_all", "Replace it wherever it is found.", false}},
       [&, locks](Call& call) { return edit_file_tool(sandboxes, *locks, call); }});
}

}  // namespace unclone::cli::mcp
