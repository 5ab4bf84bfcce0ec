#include "common/base/crypto.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <sys/random.h>
#include <unistd.h>

#include <array>
#include <span>
#include <vector>

#include <fmt/ranges.h>

#include "common/base/error.h"

namespace rankrun::inline base {
namespace {

using Digest = std::array<unsigned char, SHA256_DIGEST_LENGTH>;

std::string hex(std::span<const unsigned char> bytes) {
  return fmt::format("{:02x}", fmt::join(bytes, ""));
}

const unsigned char* bytes_of(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

std::string hex_digest(const unsigned char* digest) {
  if (digest == nullptr) throw Error(Reason::SystemError, "OpenSSL cannot compute SHA-256");
  return hex({digest, SHA256_DIGEST_LENGTH});
}

}  // namespace

std::string sha256(std::string_view bytes) {
  Digest digest;
  return hex_digest(SHA256(bytes_of(bytes), bytes.size(), digest.data()));
}

std::string hmac_sha256(std::string_view key, std::string_view message) {
  Digest digest;
  return hex_digest(HMAC(EVP_sha256(), bytes_of(key), static_cast<int>(key.size()),
                         bytes_of(message), message.size(), digest.data(), nullptr));
}

std::string random_hex(size_t bytes) {
  std::vector<unsigned char> random(bytes);
  checked(TEMP_FAILURE_RETRY(::getrandom(random.data(), bytes, 0)), "get random bytes");
  return hex(random);
}

}  // namespace rankrun::inline base
