#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "worker/supervisor/helper.h"
#include "worker/supervisor/rank_socket.h"

namespace rankrun::worker::supervisor {

// The supervisor's end of the pod's saver (worker/checkpoint/saver.h), and the ranks that wait for
// it. A checkpoint is not copied before the last one is stored.
class SaverLink {
 public:
  SaverLink(const Workplace& place, std::function<void(const GroupNews&)> tell);

  // These are answered once the folder is filled, and once it is copied.
  void restore(const Request& request);
  void commit(const Request& request);

  // From the coordinator.
  void take(const TakeCheckpoint& /*order*/);
  void take(const Shares& shares) { saver_.send<ToSaver>(shares); }
  void take(const Decision& decision) { saver_.send<ToSaver>(decision); }

  // No more will come. Calls back once the last is stored.
  void finish(std::function<void()> on_finished);

  // No more can be stored.
  void give_up();

  // Whether a checkpoint that all ranks have called for is still to be stored.
  bool is_saving() const { return !has_given_up_ && (is_due_ || state_ == State::Saving); }

  std::map<std::string, Staging>& staging() { return saver_.staging(); }

 private:
  enum class State { New, Restoring, Idle, Saving, Ending };

  void on_news(const SaverNews& news);
  void on_end(bool has_finished);
  void advance();

  const Pod& pod_;
  const std::function<void(const GroupNews&)> tell_;
  Helper saver_;
  State state_ = State::New;
  bool is_due_ = false;
  bool is_restored_ = false;
  bool has_given_up_ = false;
  std::vector<Request> callers_;
  std::function<void()> on_finished_;
};

}  // namespace rankrun::worker::supervisor
