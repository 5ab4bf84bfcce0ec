#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "common/base/time.h"
#include "operator/kube/config.h"

namespace rankrun::kube {

// What proves the caller to the API server. Any part may be empty.
struct Credential {
  std::string token;
  std::string certificate;  // PEM, with its chain.
  std::string private_key;
  Time expiry = Time::max();
};

// Keeps a credential fresh: files are read again each minute, and an exec plugin is run again when
// its answer expires. Thread-safe.
class Credentials {
 public:
  explicit Credentials(Config config) : config_(std::move(config)) {}

  std::shared_ptr<const Credential> current();

  // The server refused this one, so the next call of current() gets another.
  void discard(const std::shared_ptr<const Credential>& refused);

 private:
  Credential obtain() const;

  const Config config_;
  std::mutex mutex_;
  std::shared_ptr<const Credential> current_;
};

// Runs the plugin, without a terminal, for at most a minute. Throws AccessDenied if it fails.
Credential run_exec_plugin(const ExecPlugin& plugin, const Server& server);

}  // namespace rankrun::kube
