#include "operator/kube/leader.h"

#include <thread>

#include <nlohmann/json.hpp>

#include "common/base/time.h"
#include "operator/kube/log.h"

namespace rankrun::kube {
namespace {

// One candidate's dealings with the Lease. Expiry is judged by how long the Lease has stayed the
// same on this process's clock, so the replicas' clocks need not agree.
class Lease {
 public:
  explicit Lease(const Candidacy& candidacy)
      : candidacy_(candidacy), path_(kLeases.path(candidacy.name_space, candidacy.lease)) {}

  // Takes or renews the Lease. False if another holds it.
  bool claim(const Client& client) {
    Json lease = client.find(path_);
    if (lease.is_null()) {
      lease = {{"apiVersion", "coordination.k8s.io/v1"},
               {"kind", "Lease"},
               {"metadata", {{"name", candidacy_.lease}}}};
      client.create(kLeases.path(candidacy_.name_space), claimed(lease));
      return true;
    }
    if (!is_mine(lease) && !is_free(lease)) return false;
    client.update(path_, claimed(lease));
    return true;
  }

  void release(const Client& client) const {
    Json lease = client.find(path_);
    if (!is_mine(lease)) return;
    lease["spec"]["holderIdentity"] = "";
    client.update(path_, lease);
    log::info("released the lease");
  }

 private:
  bool is_mine(const Json& lease) const {
    return text(lease, {"spec", "holderIdentity"}) == candidacy_.identity;
  }

  bool is_free(const Json& lease) {
    if (const Json& spec = field(lease, {"spec"}); spec != seen_) {
      seen_ = spec;
      seen_at_ = Clock::now();
    }
    const std::chrono::seconds duration(integer(seen_, {"leaseDurationSeconds"}));
    return text(seen_, {"holderIdentity"}).empty() || Clock::now() - seen_at_ > duration;
  }

  Json claimed(Json lease) const {
    const std::string time = format_micro_time(now());
    if (!is_mine(lease)) {
      const int64_t transitions = integer(lease, {"spec", "leaseTransitions"}, -1) + 1;
      lease["spec"] = {{"holderIdentity", candidacy_.identity},
                       {"acquireTime", time},
                       {"leaseTransitions", transitions}};
    }
    lease["spec"]["renewTime"] = time;
    lease["spec"]["leaseDurationSeconds"] = candidacy_.duration.count();
    return lease;
  }

  const Candidacy& candidacy_;
  const std::string path_;
  Json seen_;
  Clock::time_point seen_at_;
};

}  // namespace

void run_for_leader(const Client& client, const Candidacy& candidacy, const std::stop_token& stop,
                    const std::function<void(const std::stop_token&)>& lead) {
  const Delay interval = Delay(candidacy.duration) / 5;
  const Client hurried = client.hurried(interval);
  Lease lease(candidacy);
  std::jthread term;
  Clock::time_point held_until;
  Delay pause;
  do {
    const Clock::time_point start = Clock::now();
    try {
      held_until = lease.claim(hurried.until(stop)) ? start + Delay(candidacy.duration) * 2 / 3
                                                    : Clock::time_point();
    } catch (const std::exception& error) {
      if (stop.stop_requested()) break;
      log::warning("cannot claim the lease", {{"error", error.what()}});
    }
    const Delay left = std::chrono::ceil<Delay>(held_until - Clock::now());
    const bool held = left > Delay::zero();
    if (held != term.joinable()) {
      log::info(held ? "leading" : "lost the lease", {{"identity", candidacy.identity}});
      term = held ? std::jthread(lead) : std::jthread();
    }
    pause = held ? std::min(interval, left) : interval / 2;
  } while (sleep_for(pause, stop));

  term = {};
  try {
    lease.release(hurried);
  } catch (const std::exception& error) {
    log::warning("cannot release the lease", {{"error", error.what()}});
  }
}

}  // namespace rankrun::kube
