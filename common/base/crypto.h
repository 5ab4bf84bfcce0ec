#pragma once

#include <string>
#include <string_view>

namespace rankrun::inline base {

// Digests are lower-case hexadecimal.
std::string sha256(std::string_view bytes);
std::string hmac_sha256(std::string_view key, std::string_view message);

// `bytes` unpredictable bytes, in hexadecimal.
std::string random_hex(size_t bytes);

}  // namespace rankrun::inline base
