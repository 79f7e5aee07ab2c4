// The route /files, by which the content of files goes in and out.
#include "api/e2b/envd/request_headers.h"
#include "api/e2b/envd/upload/upload.h"
#include "api/proxy/destination.h"
#include "api/v1/streams/file_transfers.h"

namespace unclone::api::envd {
namespace {

class GzipSource final : public http::Source {
 public:
  explicit GzipSource(std::shared_ptr<http::Source> plain) : plain_(std::move(plain)) {}

  void next(Deliver deliver) override {
    if (packing_->ended) return deliver(std::nullopt);
    plain_->next([packing = packing_, deliver](Piece piece) {
      if (!piece || (*piece && (*piece)->empty())) return deliver(std::move(piece));
      packing->ended = !piece->has_value();
      deliver(packing->gzip.pack(piece->value_or(""), packing->ended));
    });
  }

  Deadline patience() const override { return plain_->patience(); }

 private:
  struct Packing {
    Gzip gzip;
    bool ended = false;
  };

  std::shared_ptr<http::Source> plain_;
  std::shared_ptr<Packing> packing_ = std::make_shared<Packing>();
};

Result<Response> download_file(const Call& call) {
  std::string path = query_of(call.request, "path");
  if (path.empty()) return fail(Fault::invalid, "the parameter 'path' is missing");
  const wire::Location location = location_of(std::move(path), TRY(call.user()));
  v1::Download content = TRY(v1::download(TRY(call.streaming()), location, 0));
  // A signed URL may be on the API's own origin, where a guest's file must not become a page.
  Response response{200,
                    {{"Content-Type", "application/octet-stream"},
                     {"X-Content-Type-Options", "nosniff"},
                     {"Accept-Ranges", "none"},
                     {"Cache-Control", "no-store"}}};
  // HTTP libraries offer a list of codings unasked. The SDKs' option `gzip` names it alone.
  const bool packed = proxy::header_of(call.request, "accept-encoding") == "gzip";
  if (packed) response.headers["Content-Encoding"] = "gzip";
  if (!content.source) {
    response.body = packed ? TRY(Gzip().pack(content.whole, true)) : std::move(content.whole);
    return response;
  }
  response.source = std::move(content.source);
  if (packed) response.source = std::make_shared<GzipSource>(response.source);
  return response;
}

Result<Response> upload_files(const Call& call) {
  UploadBody body = TRY(UploadBody::create(proxy::header_of(call.request, "content-type"),
                                           proxy::header_of(call.request, "content-encoding")));
  Upload::Target target;
  target.metadata = TRY(metadata_in(call.request));
  target.path = query_of(call.request, "path");
  target.user = TRY(call.user());
  target.instance = TRY(call.streaming());
  return Response{.sink = std::make_shared<Upload>(std::move(target), std::move(body))};
}

}  // namespace

Routes kTransferRoutes = {
    {"GET", "/files", Style::plain, download_file},
    {"POST", "/files", Style::upload, upload_files},
};

}  // namespace unclone::api::envd
