// The body of a request to build: its JSON object, and its tar.
#include "api/v1/build_request.h"
#include "base/io/work_folder.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  namespace fs = std::filesystem;
  for (const char* start : {"", R"({"file": ""})"}) {
    const std::string body = start + std::string(data, size);
    std::size_t offset = 0;
    const auto next = [&]() -> unclone::Result<std::string> {
      return body.substr(std::exchange(offset, std::min(offset + 100, body.size())), 100);
    };
    const auto folder = unclone::WorkFolder::create(fs::temp_directory_path() / "unclone-fuzz");
    if (!folder) return 0;
    const auto request = unclone::api::v1::BuildRequest::read(next, folder->path(), 1 << 16);
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder->path())) {
      if (entry.is_symlink() || entry.is_other()) std::abort();
    }
    if (request && request->files.list(*request->files.find("."), "/").empty()) std::abort();
  }
  return 0;
}
