// SHA-256.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/io/fd.h"

struct evp_md_ctx_st;

namespace unclone {

class Digest {
 public:
  Digest();

  Digest& add(std::string_view bytes);
  /// Adds `bytes` with their length, so that no two lists of fields give the same digest.
  Digest& add_field(std::string_view bytes);
  /// Ends the digest, and returns it in hex.
  std::string finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

/// HMAC-SHA-256, in hex.
std::string keyed_digest(std::string_view key, std::string_view bytes);

/// Takes as long wherever the two differ.
bool same_secret(std::string_view left, std::string_view right);

/// A digest of the content that costs nothing for holes, and is the same however they are laid out.
Result<std::string> digest_sparse_file(const Fd& file);

}  // namespace unclone
