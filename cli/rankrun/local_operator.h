#pragma once

#include <functional>
#include <mutex>
#include <string>

#include "common/api/job.h"
#include "common/link/link.h"

namespace rankrun::cli {

// Stands in for the operator in a local run: the same rules, over a status kept in memory. It is
// safe to use from any thread.
class LocalOperator final : public link::Handler {
 public:
  // `on_progress` is called, on a server thread, after a supervisor may have changed the status.
  LocalOperator(Spec spec, std::function<void()> on_progress);

  const std::string& installation_key() const { return installation_key_; }
  Status status() const;

  void fail(Failure failure);

  // The same, unless the attempt has the grant to publish. Returns whether the job has ended.
  bool fail_unless_publishing(Failure failure);

  // A supervisor has ended. Unless that ends the job, the caller starts another.
  void lose_pod(int index, Failure failure);

  // Fails the job if a deadline has passed, or else returns when the next one falls.
  std::optional<Time> enforce_deadlines();

  Location locate(const LocateRequest& request) override;
  Verdict advance(const Progress& progress) override;

 private:
  const Spec spec_;
  const std::function<void()> on_progress_;
  const std::string installation_key_;
  mutable std::mutex mutex_;
  Status status_;
};

}  // namespace rankrun::cli
