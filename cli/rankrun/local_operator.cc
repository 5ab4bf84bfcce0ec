#include "cli/rankrun/local_operator.h"

#include "common/base/crypto.h"
#include "common/policy/deadlines.h"
#include "common/policy/lifecycle.h"
#include "common/policy/restarts.h"
#include "common/policy/workers.h"

namespace rankrun::cli {

LocalOperator::LocalOperator(Spec spec, std::function<void()> on_progress)
    : spec_(std::move(spec)),
      on_progress_(std::move(on_progress)),
      installation_key_(random_hex(32)) {
  policy::follow_spec(status_, spec_, now());
  status_.observed_generation = 1;
  status_.scheduled_time = now();
}

Status LocalOperator::status() const {
  const std::lock_guard lock(mutex_);
  return status_;
}

void LocalOperator::fail(Failure failure) {
  const std::lock_guard lock(mutex_);
  policy::fail(status_, std::move(failure), now());
}

bool LocalOperator::fail_unless_publishing(Failure failure) {
  const std::lock_guard lock(mutex_);
  if (!status_.commit_granted) policy::fail(status_, std::move(failure), now());
  return is_terminal(status_.phase);
}

void LocalOperator::lose_pod(int index, Failure failure) {
  const std::lock_guard lock(mutex_);
  policy::lose_pods(status_, spec_, {&index, 1}, std::move(failure), now());
  status_.scheduled_time = std::max(now(), status_.restart_time.value_or(Time{}));
}

std::optional<Time> LocalOperator::enforce_deadlines() {
  const std::lock_guard lock(mutex_);
  return policy::enforce_deadlines(status_, spec_, now());
}

Location LocalOperator::locate(const LocateRequest& request) {
  const std::lock_guard lock(mutex_);
  if (status_.missing_pod) on_progress_();
  return policy::locate(status_, spec_, request, installation_key_, now());
}

Verdict LocalOperator::advance(const Progress& progress) {
  const std::lock_guard lock(mutex_);
  const Verdict verdict = policy::advance(status_, spec_, progress, now());
  // A pod with a bad GPU has nowhere else to go.
  if (!status_.scheduled_time) status_.scheduled_time = status_.restart_time;
  on_progress_();
  return verdict;
}

}  // namespace rankrun::cli
