// The parts of requests that E2B's API has too, under other names.
#pragma once

#include "api/v1/call.h"
#include "service/operations/create.h"

namespace unclone::api::v1 {

Result<std::vector<catalog::Label>> read_labels(const Fields& body, std::string_view field);
Result<void> read_size(const Fields& body, std::string_view cpus, std::string_view mebibytes,
                       service::CreateRequest& request);
/// The field `disk_mib`, within the caller's limit.
Result<std::optional<std::uint64_t>> read_disk_size(const Call& call, const Fields& body);
/// The default is always allowed, as every sandbox of `base` has that much.
Result<void> check_tenants_disk(const config::Settings& host, std::uint64_t size);
Result<void> read_idempotency_key(const Call& call, const Fields& body,
                                  service::CreateRequest& request);
/// `origin` is one that the caller may see.
void start_from(const catalog::SnapshotRecord& origin, service::CreateRequest& request);
/// The caller's, unless the host's owner names another.
Result<std::string> tenant_in(const Call& call);

/// The creation time and ID of the last item on a page.
using PageMark = std::pair<std::int64_t, std::string>;
std::string format_page_mark(const PageMark& mark);
std::optional<PageMark> parse_page_mark(std::string_view text);
/// An empty one, if the parameter is not given.
Result<PageMark> read_page_mark(const Call& call, std::string_view parameter);

struct SandboxPage {
  std::vector<catalog::SandboxRecord> sandboxes;
  /// Empty on the last page.
  std::optional<std::string> next;
};
Result<SandboxPage> list_page(const Call& call, catalog::SandboxFilter filter);

/// Refuses a snapshot of any other kind.
Result<Response> remove_checkpoint(const Call& call, const catalog::SnapshotRecord& snapshot);

}  // namespace unclone::api::v1
