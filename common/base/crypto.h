#pragma once

#include <string>
#include <string_view>

namespace rankrun::inline base {

// Digests are lower-case hexadecimal.
std::string sha256(std::string_view bytes);
std::string hmac_sha256(std::string_view key, std::string_view message);

// `bytes` unpredictable bytes, in hexadecimal.
std::string random_hex(size_t bytes);

// Compares in a time that does not depend on where the texts differ.
bool same_secret(std::string_view left, std::string_view right);

}  // namespace rankrun::inline base
