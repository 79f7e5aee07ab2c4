#include "net/proxy/tls_ends.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "base/bytes.h"

namespace unclone::net {
namespace {

int choose_protocol(SSL* tls, const unsigned char** chosen, unsigned char* size,
                    const unsigned char* /*offered*/, unsigned /*offered_size*/, void* /*unused*/) {
  const std::string& protocol = *static_cast<const std::string*>(SSL_get_ex_data(tls, 0));
  *chosen = as_unsigned(protocol);
  *size = static_cast<unsigned char>(protocol.size());
  return protocol.empty() ? SSL_TLSEXT_ERR_NOACK : SSL_TLSEXT_ERR_OK;
}

Failure no_tls() {
  ERR_clear_error();
  return fail(Fault::internal, "OpenSSL cannot prepare a connection");
}

}  // namespace

Result<void> TlsEnds::prepare() {
  const std::scoped_lock lock(mutex_);
  if (as_client_) return {};
  const std::shared_ptr<SSL_CTX> client(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  as_server_ = {SSL_CTX_new(TLS_server_method()), SSL_CTX_free};
  if (!client || !as_server_ || SSL_CTX_set_default_verify_paths(client.get()) != 1)
    return no_tls();
  if (!authorities_.empty() && SSL_CTX_load_verify_file(client.get(), authorities_.c_str()) != 1) {
    ERR_clear_error();
    return fail(Fault::internal, "the host's setting egress_ca names no file of certificates");
  }
  SSL_CTX_set_verify(client.get(), SSL_VERIFY_PEER, nullptr);
  for (SSL_CTX* const context : {client.get(), as_server_.get()}) {
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    // Forks must not resume one session.
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(context, 0);
  }
  SSL_CTX_set_alpn_select_cb(as_server_.get(), choose_protocol, nullptr);
  as_client_ = client;
  return {};
}

Result<Tls> TlsEnds::toward_server(const std::string& host,
                                   std::span<const std::string> protocols) {
  TRY(prepare());
  Tls tls(SSL_new(as_client_.get()), SSL_free);
  if (!tls) return no_tls();
  std::string offer;
  for (const std::string& protocol : protocols)
    offer += static_cast<char>(protocol.size()) + protocol;
  X509_VERIFY_PARAM* const check = SSL_get0_param(tls.get());
  X509_VERIFY_PARAM_set_hostflags(check, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  std::string name = host;
  const bool is_named = Range::parse(host)
                            ? X509_VERIFY_PARAM_set1_ip_asc(check, host.c_str()) == 1
                            : X509_VERIFY_PARAM_set1_host(check, host.data(), host.size()) == 1 &&
                                  SSL_ctrl(tls.get(), SSL_CTRL_SET_TLSEXT_HOSTNAME,
                                           TLSEXT_NAMETYPE_host_name, name.data()) == 1;
  if (!is_named ||
      SSL_set_alpn_protos(tls.get(), as_unsigned(offer), static_cast<unsigned>(offer.size())) != 0)
    return no_tls();
  SSL_set_connect_state(tls.get());
  return tls;
}

Result<Tls> TlsEnds::toward_guest(const intercept::Authority& authority, const std::string& host,
                                  std::string& protocol) {
  TRY(prepare());
  Tls tls(SSL_new(as_server_.get()), SSL_free);
  if (!tls) return no_tls();
  TRY(authority.certify(tls.get(), host, Range::parse(host).has_value()));
  SSL_set_ex_data(tls.get(), 0, &protocol);
  SSL_set_accept_state(tls.get());
  return tls;
}

}  // namespace unclone::net
