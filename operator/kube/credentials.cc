#include "operator/kube/credentials.h"

namespace rankrun::kube {

std::shared_ptr<const Credential> Credentials::current() {
  const std::scoped_lock lock(mutex_);
  if (!current_ || current_->expiry <= now()) current_ = std::make_shared<Credential>(obtain());
  return current_;
}

void Credentials::discard(const std::shared_ptr<const Credential>& refused) {
  const std::scoped_lock lock(mutex_);
  if (current_ == refused) current_.reset();
}

Credential Credentials::obtain() const {
  Credential credential{.token = config_.token.read(),
                        .certificate = config_.certificate.read(),
                        .private_key = config_.private_key.read(),
                        .expiry = now() + std::chrono::minutes(1)};
  std::erase_if(credential.token, [](char c) { return c == '\n' || c == '\r' || c == ' '; });
  if (config_.exec && credential.token.empty() && credential.certificate.empty()) {
    return run_exec_plugin(*config_.exec, config_.server);
  }
  return credential;
}

}  // namespace rankrun::kube
