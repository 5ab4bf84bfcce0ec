#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "common/base/fd.h"

// Unix stream sockets with abstract names, which only their own network namespace can reach.
namespace rankrun::net {

// It does not block. Throws SystemError.
Fd listen_locally(std::string_view name);

// Each use of the result blocks for at most `patience`. No descriptor if nobody listens.
Fd connect_locally(std::string_view name, std::chrono::seconds patience);

// The same with the file "socket" in a folder, whose path may have any length. A signal's handler
// may connect, and uses of that result block.
Fd listen_in(const std::string& folder);
Fd connect_in(const char* folder);

}  // namespace rankrun::net
