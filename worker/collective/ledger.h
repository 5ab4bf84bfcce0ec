#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include "worker/collective/reduce_op.h"
#include "worker/rendezvous/standing.h"
#include "worker/tensor/tensor.h"

namespace rankrun {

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
    int64_t count = 0;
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
    Account* completes_ = nullptr;
    uint64_t digest_ = 0;
  };

  Ledger(int rank, int world_size);

  Account& world() { return *world_; }

  // `places` are in the parent's group. Messages have two: the sender's and the receiver's.
  Account& open(const Account& parent, const std::vector<int>& places, bool is_messages);

  // While the function has returned, calls are the worker's own, and are not entered.
  void set_returned(bool has_returned);

  // With the tallies that have changed since the last call.
  Standing take_standing();

 private:
  void mark_changed(Account& account);

  const int rank_;
  std::mutex mutex_;
  std::map<uint64_t, Account> accounts_;
  Account* world_;
  std::vector<Account*> changed_;
  int waits_ = 0;
  bool has_returned_ = false;
};

}  // namespace rankrun
