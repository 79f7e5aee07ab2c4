// The certificate authority that guests trust, and that vouches for the hosts that are intercepted.
#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "base/deadline.h"
#include "base/result.h"
#include "base/secret.h"

struct evp_pkey_st;
struct ssl_st;
struct x509_st;

namespace unclone::intercept {

/// Any thread may use it.
class Authority {
 public:
  /// The same 32 bytes give the same key and name, so every node of a fleet has one authority,
  /// and its key is stored nowhere.
  static Result<std::shared_ptr<const Authority>> from_seed(const Secret& seed);

  const std::string& pem() const { return pem_; }
  /// It tells this authority from others.
  const std::string& name() const { return name_; }
  /// The name under which OpenSSL looks for it in a folder.
  const std::string& hashed_name() const { return hashed_name_; }

  /// Gives a server's end of a connection a certificate for that name or address.
  Result<void> certify(ssl_st* tls, const std::string& host, bool is_address) const;

 private:
  using Key = std::shared_ptr<evp_pkey_st>;
  using Certificate = std::shared_ptr<x509_st>;

  Authority() = default;
  Certificate issue(const std::string& host, bool is_address) const;

  Key key_;
  Key servers_key_;
  Certificate own_;
  std::string pem_;
  std::string name_;
  std::string hashed_name_;

  mutable std::mutex mutex_;
  mutable std::map<std::string, Certificate> issued_;
  mutable Deadline renewal_ = 24h;
};

}  // namespace unclone::intercept
