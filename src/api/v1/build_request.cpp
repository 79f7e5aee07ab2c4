#include "api/v1/build_request.h"

#include "api/v1/secrets.h"

namespace unclone::api::v1 {
namespace {

constexpr std::size_t kLargestBuildObject = 2 * kMiB;
/// Programs pad a tar to a whole number of their blocks.
constexpr std::size_t kLargestPadding = 2 * kMiB;
constexpr std::string_view kJsonSpace = " \t\r\n";

/// Finds where a JSON object ends. Whether it is well formed is for the parser to say.
class ObjectEnd {
 public:
  bool is_at(char letter) {
    if (std::exchange(escaped_, false)) return false;
    if (letter == '"') in_string_ = !in_string_;
    escaped_ = in_string_ && letter == '\\';
    if (in_string_) return false;
    if (letter == '{') ++depth_;
    return letter == '}' && --depth_ == 0;
  }

 private:
  std::ptrdiff_t depth_ = 0;
  bool in_string_ = false;
  bool escaped_ = false;
};

class BuildBody {
 public:
  explicit BuildBody(const BuildRequest::Reader& next) : next_(&next) {}

  Result<Secret> take_object() {
    TRY(skip_space());
    if (!rest_.starts_with('{')) {
      return fail(Fault::invalid,
                  R"(the body must start with a JSON object, such as {{"file": "..."}})");
    }
    std::string object;
    ObjectEnd end;
    for (bool whole = false; !whole; rest_.remove_prefix(1)) {
      if (!TRY(fill())) return fail(Fault::invalid, "the body is not valid JSON: it ends too soon");
      if (object.size() == kLargestBuildObject) {
        return fail(Fault::too_large, "the JSON object is larger than {}",
                    format_size(kLargestBuildObject));
      }
      object += rest_.front();
      whole = end.is_at(rest_.front());
    }
    TRY(skip_space());
    return Secret::take(object);
  }

  Result<std::string_view> take_piece() {
    TRY(fill());
    return std::exchange(rest_, {});
  }

  Result<void> skip_padding() {
    for (std::size_t skipped = 0; skipped <= kLargestPadding;) {
      const std::string_view piece = TRY(take_piece());
      if (piece.empty()) return {};
      skipped += piece.size();
    }
    return fail(Fault::invalid, "the body goes on after the end of the tar");
  }

 private:
  /// False at the end of the body.
  Result<bool> fill() {
    if (rest_.empty()) {
      wipe(piece_);
      rest_ = piece_ = TRY((*next_)());
    }
    return !rest_.empty();
  }

  Result<void> skip_space() {
    while (TRY(fill()) && kJsonSpace.find(rest_.front()) != std::string_view::npos) {
      rest_.remove_prefix(1);
    }
    return {};
  }

  const BuildRequest::Reader* next_;
  std::string piece_;
  std::string_view rest_;
};

Result<image::RecipeRequest> read_recipe_request(const Fields& fields) {
  image::RecipeRequest request;
  request.text = TRY(fields.text("file", kMiB));
  request.file = printable(TRY(fields.text("file_name")).value_or("template.toml"));
  request.dockerfile = TRY(fields.text("dockerfile"));
  request.context = TRY(fields.text("context"));
  request.name = TRY(fields.text("name"));
  request.arguments = TRY(fields.environment("args"));
  request.target = TRY(fields.text("target"));
  request.cpus = TRY(fields.number("cpus", 1, 64));
  if (const auto given = TRY(fields.number("memory_mib", 128, 262'144)))
    request.memory = *given * kMiB;
  if (const auto given =
          TRY(fields.number("disk_mib", image::kSmallestDisk / kMiB, image::kLargestDisk / kMiB)))
    request.disk = *given * kMiB;
  return request;
}

}  // namespace

Result<BuildRequest> BuildRequest::read(const Reader& next, const Path& folder,
                                        std::uint64_t largest, image::RecipeFiles::Meter meter) {
  BuildBody body(next);
  const Fields fields =
      TRY(Fields::parse(TRY(body.take_object()).reveal(),
                        {"file", "file_name", "dockerfile", "context", "name", "args", "target",
                         "cpus", "memory_mib", "disk_mib", "secrets", "cache"}));
  image::RecipeRequest recipe = TRY(read_recipe_request(fields));
  templates::BuildSecrets secrets = TRY(read_build_secrets(fields));
  const bool use_cache = TRY(fields.flag("cache")).value_or(true);
  image::RecipeFiles files = TRY(image::RecipeFiles::unpack([&] { return body.take_piece(); },
                                                            folder, largest, std::move(meter)));
  TRY(body.skip_padding());
  return BuildRequest{std::move(recipe), std::move(secrets), use_cache, std::move(files)};
}

Result<templates::BuildSecrets> read_build_secrets(const Fields& body) {
  templates::BuildSecrets secrets;
  for (const service::SecretRequest& secret : TRY(read_secrets(body))) {
    if (!secret.value || secret.owner || secret.mode) {
      return fail(Fault::invalid, "the secret {}: a build takes a value, and nothing else",
                  secret.name);
    }
    secrets.emplace(secret.name, *secret.value);
  }
  return secrets;
}

}  // namespace unclone::api::v1
