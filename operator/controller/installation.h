#pragma once

#include <string>

#include "operator/kube/client.h"

// What the operator reads from its own namespace when it starts.
namespace rankrun::controller {

// The installation key: `key` in this Secret. The first replica to find none makes one.
std::string installation_key(const kube::Client& client, const std::string& name_space,
                             const std::string& secret);

// The Service's cluster IP and first port, as "address:port".
std::string service_address(const kube::Client& client, const std::string& name_space,
                            const std::string& service);

// HOST or HOST:PORT as "host:port". An IPv6 address needs brackets only if a port follows.
std::string with_default_port(const std::string& address, int port);

}  // namespace rankrun::controller
