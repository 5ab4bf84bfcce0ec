#pragma once

#include <chrono>
#include <functional>
#include <stop_token>
#include <string>

#include "operator/kube/client.h"

namespace rankrun::kube {

struct Candidacy {
  std::string name_space;
  std::string lease;
  std::string identity;  // Unique to this process.

  // How long the others wait for a silent leader. The leader renews five times in that while, and
  // steps down when it has failed to for two thirds of it.
  std::chrono::seconds duration{15};
};

// Competes for a Lease until `stop`, and then gives it up if it is held. Each time that the Lease
// is won, `lead` runs on a thread of its own; it must return promptly when its token is stopped.
void run_for_leader(const Client& client, const Candidacy& candidacy, const std::stop_token& stop,
                    const std::function<void(const std::stop_token&)>& lead);

}  // namespace rankrun::kube
