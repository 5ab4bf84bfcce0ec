#pragma once

#include <functional>
#include <memory>
#include <string>

#include "common/net/cipher.h"

// TLS 1.3 between two ends that share a key, which authenticates both.
// Each connection also makes an X25519 exchange, so a key that leaks opens no earlier recording.
namespace rankrun::net {

struct Credential {
  std::string identity;  // Tells the server which key. It is sent in the clear. 1 to 128 bytes.
  std::string key;       // Unguessable, and of at most 256 bytes.
};

// The key that a client of this identity must have. Anyone can make it be called, with any text.
using KeyOf = std::function<std::string(const std::string& identity)>;

std::unique_ptr<Cipher> tls_client(Credential credential);

// It takes at most 4 KiB from a client that has not proved itself.
std::unique_ptr<Cipher> tls_server(KeyOf key_of);

// For a client that can take no such key, as Python before 3.13 cannot. This server shows a
// certificate that follows from the key, and the client knows that one's SHA-256. The client proves
// nothing here.
std::unique_ptr<Cipher> tls_certified_server(const std::string& key);
std::unique_ptr<Cipher> tls_pinning_client(std::string digest);
std::string certificate_digest(const std::string& key);

}  // namespace rankrun::net
