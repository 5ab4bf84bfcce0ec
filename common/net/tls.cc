#include "common/net/tls.h"

#include <openssl/err.h>
#include <openssl/sha.h>
#include <openssl/ssl.h>

#include <array>

#include "common/base/crypto.h"
#include "common/base/error.h"

namespace rankrun::net {
namespace {

constexpr size_t kMostHandshakeBytes = 4096;
constexpr size_t kMostFedBytes = 8192;

Error tls_error() {
  const unsigned long code = ERR_peek_error();
  ERR_clear_error();
  if (ERR_GET_REASON(code) == SSL_R_TLSV1_ALERT_DECRYPT_ERROR) {
    return {Reason::AccessDenied, "the key is refused"};
  }
  const char* reason = ERR_reason_error_string(code);
  return {Reason::SystemError, "TLS fails: {}", reason != nullptr ? reason : "no cause is known"};
}

void require(bool has_succeeded) {
  if (!has_succeeded) throw tls_error();
}

SSL_CTX* make_context() {
  require(OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG, nullptr) == 1);
  SSL_CTX* context = SSL_CTX_new(TLS_method());
  require(context != nullptr && SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) == 1 &&
          SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256") == 1 &&
          SSL_CTX_set1_groups_list(context, "X25519") == 1 &&
          SSL_CTX_set_num_tickets(context, 0) == 1);
  SSL_CTX_clear_options(context, SSL_OP_ENABLE_MIDDLEBOX_COMPAT);
  SSL_CTX_set_options(context, SSL_OP_NO_TICKET);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
  return context;
}

struct Certified {
  std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key{nullptr, EVP_PKEY_free};
  std::unique_ptr<X509, decltype(&X509_free)> certificate{X509_new(), X509_free};
};

// Ed25519 signs without chance, so whoever has the key makes the same bytes.
Certified certify(const std::string& key) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> seed{};
  const std::string text = hmac_sha256(key, "certificate");
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), seed.data());
  Certified made;
  made.key.reset(EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, nullptr, seed.data(), seed.size()));
  X509* certificate = made.certificate.get();
  require(made.key && certificate != nullptr && X509_set_pubkey(certificate, made.key.get()) == 1 &&
          ASN1_TIME_set_string(X509_getm_notBefore(certificate), "700101000000Z") == 1 &&
          ASN1_TIME_set_string(X509_getm_notAfter(certificate), "99991231235959Z") == 1 &&
          X509_sign(certificate, made.key.get(), nullptr) > 0);
  return made;
}

std::string digest_of(const X509* certificate) {
  std::string bytes(std::max(i2d_X509(certificate, nullptr), 0), '\0');
  auto* end = reinterpret_cast<unsigned char*>(bytes.data());
  i2d_X509(certificate, &end);
  return sha256(bytes);
}

struct Pin {
  std::string digest;
};

class Tls final : public Cipher {
 public:
  explicit Tls(Credential credential) : Tls() {
    credential_ = std::move(credential);
    SSL_set_psk_client_callback(ssl_.get(), offer_key);
    // No authority is trusted, so a server that shows a certificate in place of the key is refused.
    SSL_set_verify(ssl_.get(), SSL_VERIFY_PEER, nullptr);
    SSL_set_connect_state(ssl_.get());
    require(SSL_get_error(ssl_.get(), SSL_do_handshake(ssl_.get())) == SSL_ERROR_WANT_READ);
  }

  explicit Tls(KeyOf key_of) : Tls() {
    key_of_ = std::move(key_of);
    SSL_set_psk_server_callback(ssl_.get(), find_key);
    SSL_set_accept_state(ssl_.get());
  }

  explicit Tls(const Certified& own) : Tls() {
    require(SSL_use_certificate(ssl_.get(), own.certificate.get()) == 1 &&
            SSL_use_PrivateKey(ssl_.get(), own.key.get()) == 1);
    SSL_set_verify(ssl_.get(), SSL_VERIFY_NONE, nullptr);
    SSL_set_accept_state(ssl_.get());
  }

  explicit Tls(Pin pin) : Tls() {
    pin_ = std::move(pin);
    SSL_set_verify(ssl_.get(), SSL_VERIFY_PEER, is_pinned);
    SSL_set_connect_state(ssl_.get());
    require(SSL_get_error(ssl_.get(), SSL_do_handshake(ssl_.get())) == SSL_ERROR_WANT_READ);
  }

  void decrypt(std::string_view arrived, std::string& plain) override {
    if (!is_ready_) {
      const std::string_view allowed = arrived.substr(0, handshake_bytes_left_);
      handshake_bytes_left_ -= allowed.size();
      arrived.remove_prefix(allowed.size());
      feed(allowed, plain);
      if (arrived.empty()) return;
      if (!is_ready_) throw Error(Reason::SystemError, "the TLS handshake is too long");
    }
    // OpenSSL's buffer grows to the most that it is given at once, and never shrinks.
    for (; arrived.size() > kMostFedBytes; arrived.remove_prefix(kMostFedBytes)) {
      feed(arrived.substr(0, kMostFedBytes), plain);
    }
    feed(arrived, plain);
  }

  bool is_ready() const override { return is_ready_; }

  void encrypt(std::string_view plain) override {
    size_t count = 0;
    require(SSL_write_ex(ssl_.get(), plain.data(), plain.size(), &count) == 1);
  }

  const std::string& identity() const override { return credential_.identity; }

  std::string take_output() override {
    BIO* output = SSL_get_wbio(ssl_.get());
    std::string bytes(BIO_ctrl_pending(output), '\0');
    BIO_read(output, bytes.data(), static_cast<int>(bytes.size()));
    return bytes;
  }

 private:
  Tls() {
    static SSL_CTX* const context = make_context();
    ERR_clear_error();
    ssl_.reset(SSL_new(context));
    require(ssl_ != nullptr);
    SSL_set_bio(ssl_.get(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    require(SSL_get_rbio(ssl_.get()) != nullptr && SSL_get_wbio(ssl_.get()) != nullptr &&
            SSL_set_app_data(ssl_.get(), this) == 1);
  }

  void feed(std::string_view arrived, std::string& plain) {
    ERR_clear_error();
    size_t count = 0;
    require(BIO_write_ex(SSL_get_rbio(ssl_.get()), arrived.data(), arrived.size(), &count) == 1);
    std::array<char, SSL3_RT_MAX_PLAIN_LENGTH> block;
    while (SSL_read_ex(ssl_.get(), block.data(), block.size(), &count) == 1) {
      plain.append(block.data(), count);
    }
    const int outcome = SSL_get_error(ssl_.get(), 0);
    is_ready_ = outcome == SSL_ERROR_WANT_READ && SSL_is_init_finished(ssl_.get()) == 1;
    if (outcome == SSL_ERROR_ZERO_RETURN) throw Error(Reason::SystemError, "the connection closed");
    require(outcome == SSL_ERROR_WANT_READ);
  }

  static int is_pinned(int /*is_trusted*/, X509_STORE_CTX* chain) {
    const void* ssl = X509_STORE_CTX_get_ex_data(chain, SSL_get_ex_data_X509_STORE_CTX_idx());
    const Tls& self = *static_cast<Tls*>(SSL_get_app_data(static_cast<const SSL*>(ssl)));
    return digest_of(X509_STORE_CTX_get0_cert(chain)) == self.pin_.digest ? 1 : 0;
  }

  // The other callbacks return the key's size, or 0 if they have none.

  static unsigned give(const std::string& key, unsigned char* into, unsigned room) {
    return key.size() > room ? 0 : key.copy(reinterpret_cast<char*>(into), room);
  }

  static unsigned offer_key(SSL* ssl, const char* /*hint*/, char* identity, unsigned identity_room,
                            unsigned char* key, unsigned key_room) {
    const Credential& credential = static_cast<Tls*>(SSL_get_app_data(ssl))->credential_;
    if (credential.identity.size() >= identity_room) return 0;
    identity[credential.identity.copy(identity, identity_room)] = '\0';
    return give(credential.key, key, key_room);
  }

  // A client may offer several identities. OpenSSL stops at the first that has a key.
  static unsigned find_key(SSL* ssl, const char* identity, unsigned char* key, unsigned room) try {
    Tls& self = *static_cast<Tls*>(SSL_get_app_data(ssl));
    self.credential_.identity = identity;
    return give(self.key_of_(self.credential_.identity), key, room);
  } catch (const std::exception&) {
    return 0;
  }

  Credential credential_;  // A server keeps only the identity.
  KeyOf key_of_;
  Pin pin_;
  std::unique_ptr<SSL, decltype(&SSL_free)> ssl_{nullptr, SSL_free};
  size_t handshake_bytes_left_ = kMostHandshakeBytes;
  bool is_ready_ = false;
};

}  // namespace

std::unique_ptr<Cipher> tls_client(Credential credential) {
  return std::make_unique<Tls>(std::move(credential));
}

std::unique_ptr<Cipher> tls_server(KeyOf key_of) {
  return std::make_unique<Tls>(std::move(key_of));
}

std::unique_ptr<Cipher> tls_certified_server(const std::string& key) {
  return std::make_unique<Tls>(certify(key));
}

std::unique_ptr<Cipher> tls_pinning_client(std::string digest) {
  return std::make_unique<Tls>(Pin{std::move(digest)});
}

std::string certificate_digest(const std::string& key) {
  return digest_of(certify(key).certificate.get());
}

}  // namespace rankrun::net
