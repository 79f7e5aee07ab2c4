// Each of these adds one file's tools. What they are given must outlast the tools.
#pragma once

#include "cli/mcp/forwards.h"
#include "cli/mcp/host_folders.h"
#include "cli/mcp/job.h"
#include "cli/mcp/sandboxes.h"

namespace unclone::cli::mcp {

/// `creation` is the body of a create, as the server's options make it.
void add_lifecycle_tools(Tools& tools, Sandboxes& sandboxes, Forwards& forwards,
                         const Json& creation);
void add_command_tools(Tools& tools, Sandboxes& sandboxes, Jobs& jobs);
void add_file_tools(Tools& tools, Sandboxes& sandboxes);
void add_checkpoint_tools(Tools& tools, Sandboxes& sandboxes);
/// None where there is no folder.
void add_upload_tool(Tools& tools, Sandboxes& sandboxes, const HostFolders& readable);
void add_download_tool(Tools& tools, Sandboxes& sandboxes, const HostFolders& writable);

/// A call of a route below /files. `action` may be empty.
inline ApiCall files_call(const char* method, const std::string& sandbox, const std::string& action,
                          const std::string& path) {
  ApiCall call{method, {"sandboxes", sandbox, "files"}, {{"path", path}}};
  if (!action.empty()) call.path.push_back(action);
  return call;
}

/// Those of the fields that are there, and not null.
inline Json pick(const Json& object, std::initializer_list<const char*> fields) {
  Json picked = Json::object();
  for (const char* field : fields) {
    if (object.contains(field) && !object.at(field).is_null()) picked[field] = object.at(field);
  }
  return picked;
}

}  // namespace unclone::cli::mcp
