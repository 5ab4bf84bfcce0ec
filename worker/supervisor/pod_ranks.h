#pragma once

#include <deque>
#include <functional>
#include <string>
#include <unordered_map>

#include "worker/rendezvous/gathering.h"
#include "worker/supervisor/rank_process.h"

namespace rankrun {

// A pod's ranks in one attempt. It speaks for all of them to the coordinator, and answers their
// reads from a copy of the store, so the coordinator's load grows with pods and not with ranks.
class PodRanks final : private RankProcess::Pod {
 public:
  // Starts the ranks.
  PodRanks(EventLoop& loop, TemplateProcess& starter, const Setup& setup, int attempt,
           std::function<void(const Message&)> to_coordinator);
  ~PodRanks() override;

  // Takes the coordinator's Put, Release, Blame and Staging.
  void on_message(const Message& message);

  // From now on a rank's end is expected, and no failure.
  void expect_exits() { expects_exits_ = true; }
  bool have_exited() const;

  // What the ranks staged, and what the coordinator has left to this pod, as Staging messages.
  std::vector<Message> staging() const;

 private:
  std::string store_name() const override { return store_name_; }
  void put(const std::string& key, const std::string& value) override;
  std::optional<std::string> get(const std::string& key) const override;
  void arrive(int local_rank, const Message& arrival) override;
  void forward(const Message& message) override { to_coordinator_(message); }
  void fail(Failure failure) override;

  TemplateProcess& starter_;
  const Setup& setup_;
  const std::string store_name_;
  std::function<void(const Message&)> to_coordinator_;
  std::unordered_map<std::string, std::string> store_;
  Gathering gathering_;
  std::deque<RankProcess> ranks_;
  std::vector<Message> others_staging_;
  bool expects_exits_ = false;
};

}  // namespace rankrun
