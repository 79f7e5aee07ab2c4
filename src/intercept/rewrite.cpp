#include "intercept/rewrite.h"

#include <algorithm>
#include <array>

#include "base/names.h"
#include "base/text/base64.h"
#include "http/headers.h"

namespace unclone::intercept {
namespace {

template <class List>
bool lists(const List& list, std::string_view item) {
  return std::ranges::find(list, item) != list.end();
}

/// Whether a server might find the path somewhere else than it seems to lead.
bool may_stray(std::string_view path) {
  const Result<std::string> decoded = http::percent_decode(path, false);
  if (!decoded || !path.starts_with('/') || decoded->find_first_of("\\%#") != std::string::npos)
    return true;
  return std::ranges::any_of(split(*decoded, '/'), [](std::string_view segment) {
    return trim(segment).starts_with("..");
  });
}

bool lies_below(std::string_view path, std::string_view prefix) {
  return path.starts_with(prefix) &&
         (prefix.ends_with('/') || path.size() == prefix.size() || path[prefix.size()] == '/');
}

/// Why the binding does not cover the request, if it does not.
std::optional<std::string> why_not(const Binding& binding, const RequestHead& head) {
  const auto has_any = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::any_of(head.headers, [&](const http::Header& header) {
      std::string name = to_lower(header.name);
      std::ranges::replace(name, '_', '-');
      return lists(names, name);
    });
  };
  if (head.method == "TRACE") return "never goes with TRACE";
  if (!binding.methods.empty() &&
      (!lists(binding.methods, head.method) ||
       has_any({"x-http-method", "x-http-method-override", "x-method-override"}))) {
    return "is only for " + join(binding.methods, ", ");
  }
  const std::string_view path = std::string_view(head.target).substr(0, head.target.find('?'));
  if (!binding.paths.empty() &&
      (may_stray(path) || has_any({"x-original-url", "x-rewrite-url"}) ||
       std::ranges::none_of(binding.paths, std::bind_front(lies_below, path)))) {
    return "is only for paths below " + join(binding.paths, ", ");
  }
  return std::nullopt;
}

class Rewriter {
 public:
  Rewriter(const RequestHead& original, std::span<const Credential* const> bound)
      : original_(&original), bound_(bound) {}

  Result<std::string> in_header(const http::Header& header) {
    const std::string place = to_lower(header.name);
    if (place == "host") return header.value;
    constexpr std::string_view kBasic = "basic ";
    if (place == "authorization" && to_lower(header.value).starts_with(kBasic)) {
      if (const std::optional<std::string> login =
              from_base64(header.value.substr(kBasic.size()))) {
        const std::string filled = TRY(replaced(*login, place, false));
        if (filled != *login) return "Basic " + to_base64(filled);
      }
    }
    return replaced(header.value, place, false);
  }

  Result<std::string> in_query(std::string_view target) {
    const std::size_t mark = target.find('?');
    if (mark == std::string_view::npos) return std::string(target);
    std::string filled(target.substr(0, mark));
    // Each piece starts with its '?' or '&'.
    for (target.remove_prefix(mark); !target.empty();) {
      const std::string_view piece = target.substr(0, target.find('&', 1));
      filled += TRY(replaced(piece, to_lower(piece.substr(1, piece.find('=') - 1)), true));
      target.remove_prefix(piece.size());
    }
    return filled;
  }

  Result<void> set_headers(http::HeaderList& headers) {
    for (const Credential* credential : bound_) {
      if ((credential->headers.empty() && credential->problem.empty()) ||
          why_not(credential->binding, *original_)) {
        continue;
      }
      TRY(note_use(*credential));
      for (const SecretHeader& header : credential->headers)
        http::set_header(headers, header.name, header.value.reveal());
    }
    return {};
  }

  std::vector<std::string> take_used() { return std::move(used_); }

 private:
  /// The one whose placeholder starts `text`. One name may be the start of another.
  const Credential* named_at(std::string_view text) const {
    const Credential* longest = nullptr;
    for (const Credential* one : bound_) {
      if (one->name.empty() || !text.starts_with(placeholder_of(one->name))) continue;
      if (longest == nullptr || one->name.size() > longest->name.size()) longest = one;
    }
    if (longest == nullptr) return nullptr;
    const std::string_view next = text.substr(placeholder_of(longest->name).size(), 1);
    return next.empty() || !check_name("", fmt::format("a{}", next)) ? longest : nullptr;
  }

  Result<std::string> replaced(std::string_view text, const std::string& place, bool in_url) {
    // Or a head of placeholders would grow by hundreds of times.
    constexpr std::size_t kMostPlaceholders = 32;
    std::string filled;
    for (std::size_t at = 0; (at = text.find(kPlaceholderPrefix)) != std::string_view::npos;) {
      const Credential* const credential = named_at(text.substr(at));
      if (credential == nullptr) {
        filled += text.substr(0, at + 1);
        text.remove_prefix(at + 1);
        continue;
      }
      const Binding& binding = credential->binding;
      std::optional<std::string> why = why_not(binding, *original_);
      if (!binding.only_in.empty() && !lists(binding.only_in, place))
        why = "goes only into " + join(binding.only_in, ", ");
      if (++placeholders_ > kMostPlaceholders) why = "is asked for too often in one request";
      if (why) return fail(Fault::denied, "the credential {} {}", credential->name, *why);
      TRY(note_use(*credential));
      const std::string_view value = credential->value.reveal();
      filled.append(text.substr(0, at)).append(in_url ? http::percent_encode(value) : value);
      text.remove_prefix(at + placeholder_of(credential->name).size());
    }
    return filled.append(text);
  }

  Result<void> note_use(const Credential& credential) {
    if (!credential.problem.empty()) return fail(Fault::denied, "{}", credential.problem);
    for (const std::string& id : credential.counted) {
      if (!lists(used_, id)) used_.push_back(id);
    }
    return {};
  }

  const RequestHead* original_;
  std::span<const Credential* const> bound_;
  std::vector<std::string> used_;
  std::size_t placeholders_ = 0;
};

}  // namespace

Result<std::vector<std::string>> add_credentials(RequestHead& head,
                                                 std::span<const Credential* const> bound) {
  Rewriter rewriter(head, bound);
  http::HeaderList headers;
  for (const http::Header& header : head.headers)
    headers.push_back({header.name, TRY(rewriter.in_header(header))});
  std::string target = TRY(rewriter.in_query(head.target));
  TRY(rewriter.set_headers(headers));
  head.headers = std::move(headers);
  head.target = std::move(target);
  return rewriter.take_used();
}

void ask_for_plain_answer(http::HeaderList& headers) {
  constexpr std::array<std::string_view, 3> kOffers = {"accept-encoding", "connect-accept-encoding",
                                                       "grpc-accept-encoding"};
  std::erase_if(headers, [&](http::Header& header) {
    const std::string name = to_lower(header.name);
    if (lists(kOffers, name)) header.value = "identity";
    return name == "sec-websocket-extensions" || (name == "te" && header.value != "trailers") ||
           (name == "upgrade" && to_lower(header.value) != "websocket");
  });
}

}  // namespace unclone::intercept
