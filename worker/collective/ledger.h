#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include "data/tensor/tensor.h"
#include "worker/collective/transport.h"
#include "worker/device/device.h"
#include "worker/protocol/standing.h"

namespace rankrun::worker::collective {

// What all members must agree on in one call.
struct Call {
  std::string_view operation;  // A literal.
  const Tensor* tensor = nullptr;
  std::optional<ReduceOp> op;
  std::optional<int> root;
};

// A rank's record of its collectives, from which the coordinator learns who waits for whom. Any
// thread may use it.
class Ledger {
 public:
  // A call as it is kept.
  struct Line {
    int64_t first = 0;  // The number of the first in a run of such calls.
    uint64_t digest = 0;
    Call call;  // Its tensor is gone.
    DType dtype = DType::UInt8;
    int64_t elements = -1;
  };

  // The calls in one group, or the messages from one rank to another.
  struct Account {
    uint64_t key = 0;
    std::vector<int> members;  // As ranks of the world.
    bool is_messages = false;
    bool is_own = false;
    int64_t count = 0;
    int64_t reached = 0;
    int64_t ended = 0;
    uint64_t digest = 0;
    std::deque<Line> recent;
    bool is_pending = false;
    bool has_changed = false;
    bool is_known = false;  // The coordinator has its members.
  };

  // The rank waits for as long as this lives.
  class Entry {
   public:
    // For the stream.
    explicit Entry(Ledger& ledger);

    // In a call. One that is `queued` goes on, on the stream, after it has returned.
    Entry(Ledger& ledger, Account& account, const Call& call, bool queued);
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;
    ~Entry();

    // Of the account's group and all of its calls up to this one.
    uint64_t digest() const { return digest_; }

   private:
    Ledger& ledger_;
    Account* account_ = nullptr;
    int64_t number_ = 0;
    bool is_queued_ = false;
    uint64_t digest_ = 0;
  };

  // Without `marks`, the rank has no stream: a call is reached as it is made, and ends as it
  // returns.
  Ledger(int rank, int world_size, StreamMarks* marks = nullptr);

  Account& world() { return *world_; }

  // `places` are in the parent's group. Messages have two: the sender's and the receiver's.
  Account& open(const Account& parent, const std::vector<int>& places, bool is_messages);

  // While the function has returned, calls are the worker's own, and have accounts apart.
  void set_returned(bool has_returned);

  // With the tallies that have changed since the last call.
  Standing take_standing();

 private:
  // A count that becomes `number` when the stream passes a mark.
  struct Step {
    uint64_t mark;
    Account* account;
    int64_t Account::* count;
    int64_t number;
  };

  Account& own_twin(const Account& account);
  uint64_t mark() const { return marks_ == nullptr ? 0 : marks_->mark(); }
  void expect(const Step& step);
  void take(const Step& step);
  void mark_changed(Account& account);

  const int rank_;
  StreamMarks* const marks_;
  std::mutex mutex_;
  std::map<uint64_t, Account> accounts_;
  Account* world_;
  std::vector<Account*> changed_;
  std::deque<Step> steps_;
  int waits_ = 0;
  bool has_returned_ = false;
};

}  // namespace rankrun::worker::collective
