#pragma once

#include <string>
#include <vector>

#include "operator/kube/client.h"

namespace rankrun::kubectl {

// kubectl's own flags, with its meanings.
struct ClusterFlags {
  std::string kubeconfig;
  kube::Choice choice;
  std::string name_space;
  std::string server;
  std::string token;
  std::string as_user;
  std::vector<std::string> as_groups;
  std::string authority;
  std::string certificate;
  std::string private_key;
  std::string tls_name;
  bool insecure = false;
  double request_seconds = 0;
};

// The cluster and the namespace that a command works in.
struct Target {
  kube::Client client;
  std::string name_space;
  std::string server;
  kube::Config config;
};

// Sends no request yet.
Target find_target(const ClusterFlags& flags);

// Throws InvalidSpec unless the text can name an object, and so be part of a request's path.
std::string checked_name(const std::string& name, std::string_view kind);

// What the plugin remembers for each cluster, in $XDG_CONFIG_HOME/rankrun/config.json.

// Empty if none is remembered.
std::string remembered_staging(const std::string& server);
void remember_staging(const std::string& server, const std::string& staging);

}  // namespace rankrun::kubectl
