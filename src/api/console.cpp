#include "api/console.h"

#include "image/embedded.h"

namespace unclone::api {
namespace {

/// xterm.js writes style sheets of its own.
constexpr const char* kConsolePolicy =
    "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data:; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'";

std::optional<http::Response> console_file(const http::Request& request) {
  static const std::map<std::string, std::string> kTypes = {
      {".html", "text/html; charset=utf-8"},
      {".js", "text/javascript; charset=utf-8"},
      {".css", "text/css; charset=utf-8"},
      {".svg", "image/svg+xml"},
      {".txt", "text/plain; charset=utf-8"}};
  const std::string_view path =
      std::string_view(request.target).substr(0, request.target.find('?'));
  if (path == "/" || path == "/console")
    return http::Response{307, {{"Location", std::string(kConsolePath)}}};
  if (!path.starts_with(kConsolePath)) return std::nullopt;
  const Path name = path == kConsolePath ? "index.html" : path.substr(kConsolePath.size());
  const auto type = kTypes.find(name.extension());
  std::string content = image::embedded_file(embedded::console(), name.native());
  if (type == kTypes.end() || content.empty()) return std::nullopt;
  return http::Response{200,
                        {{"Content-Type", type->second},
                         {"Content-Security-Policy", kConsolePolicy},
                         {"Cross-Origin-Opener-Policy", "same-origin"},
                         {"X-Content-Type-Options", "nosniff"},
                         {"Referrer-Policy", "no-referrer"},
                         {"Cache-Control", "no-cache"}},
                        std::move(content)};
}

}  // namespace

http::Application with_console(http::Application rest, const proxy::Proxy& proxy) {
  rest.handle = [&proxy, next = std::move(rest.handle)](const http::Request& request) {
    std::optional<http::Response> file;
    if (request.method == "GET") file = console_file(request);
    return file && !proxy.route(request) ? *std::move(file) : next(request);
  };
  return rest;
}

}  // namespace unclone::api
