#include "common/net/tls.h"

#include <gmock/gmock.h>
#include <openssl/ssl.h>

#include <array>

#include "common/base/error.h"

namespace rankrun::net {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

class TlsTest : public testing::Test {
 protected:
  void shake_hands() {
    server->decrypt(client->take_output(), plain);
    client->decrypt(server->take_output(), plain);
    server->decrypt(client->take_output(), plain);
  }

  std::unique_ptr<Cipher> client = tls_client({"ann", "key of ann"});
  std::unique_ptr<Cipher> server = tls_server([](const auto& name) { return "key of " + name; });
  std::string plain;
};

TEST_F(TlsTest, CarriesBytesThatArriveOneByOne) {
  const auto trickle = [&](Cipher& from, Cipher& to) {
    for (const char byte : from.take_output()) to.decrypt({&byte, 1}, plain);
  };
  trickle(*client, *server);
  trickle(*server, *client);
  ASSERT_TRUE(client->is_ready());
  EXPECT_FALSE(server->is_ready());
  const std::string text(40'000, 'x');
  client->encrypt(text);
  trickle(*client, *server);
  EXPECT_EQ(plain, text);
  EXPECT_EQ(server->identity(), "ann");
}

TEST_F(TlsTest, DataThatComesWithTheHandshakeDoesNotCountAgainstItsLimit) {
  server->decrypt(client->take_output(), plain);
  client->decrypt(server->take_output(), plain);
  client->encrypt(std::string(100'000, 'x'));
  server->decrypt(client->take_output(), plain);
  EXPECT_EQ(plain.size(), 100'000);
}

TEST_F(TlsTest, AHandshakeIsCutOffAtItsLimit) {
  // The start of a record of 16 KiB.
  server->decrypt(std::string("\x16\x03\x01\x40\x00", 5) + std::string(4091, '\1'), plain);
  EXPECT_THAT([&] { server->decrypt("\1", plain); }, ThrowsMessage<Error>(HasSubstr("too long")));
}

TEST_F(TlsTest, OneClientsKeyIsUselessUnderAnothersName) {
  client = tls_client({"bob", "key of ann"});
  EXPECT_THROW(shake_hands(), Error);
  EXPECT_FALSE(server->is_ready());
  EXPECT_THAT([&] { client->decrypt(server->take_output(), plain); },
              ThrowsMessage<Error>("the key is refused"));
}

TEST_F(TlsTest, ACertificateIsNoSubstituteForTheKey) {
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(EVP_EC_gen("P-256"), EVP_PKEY_free);
  const std::unique_ptr<X509, decltype(&X509_free)> certificate(X509_new(), X509_free);
  X509_gmtime_adj(X509_getm_notBefore(certificate.get()), -60);
  X509_gmtime_adj(X509_getm_notAfter(certificate.get()), 3600);
  X509_set_pubkey(certificate.get(), key.get());
  X509_sign(certificate.get(), key.get(), EVP_sha256());
  const std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> context(SSL_CTX_new(TLS_method()),
                                                                  SSL_CTX_free);
  const std::unique_ptr<SSL, decltype(&SSL_free)> other(SSL_new(context.get()), SSL_free);
  ASSERT_EQ(SSL_use_cert_and_key(other.get(), certificate.get(), key.get(), nullptr, 1), 1);
  SSL_set_bio(other.get(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));

  const std::string hello = client->take_output();
  BIO_write(SSL_get_rbio(other.get()), hello.data(), static_cast<int>(hello.size()));
  SSL_accept(other.get());
  std::array<char, 4096> answer{};
  size_t size = 0;
  BIO_read_ex(SSL_get_wbio(other.get()), answer.data(), answer.size(), &size);
  const auto hear = [&] { client->decrypt({answer.data(), size}, plain); };
  EXPECT_THAT(hear, ThrowsMessage<Error>(HasSubstr("certificate verify failed")));
  EXPECT_FALSE(client->is_ready());
}

}  // namespace
}  // namespace rankrun::net
