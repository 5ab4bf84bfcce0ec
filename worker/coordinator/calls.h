#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "worker/protocol/wire.h"

namespace rankrun::worker::coordinator {

// The last tally of each member of one communicator, and where they disagree.
class Calls {
 public:
  // The first call that some members have made and others have not.
  struct Lag {
    int64_t number = 0;
    std::vector<int> waiting;
    std::vector<int> absent;
  };

  struct Mismatch {
    Failure failure;        // It names a rank only if most members agree against that one.
    bool is_final = false;  // Every member has been heard.
  };

  void take(int rank, Tally tally);

  // With `pending_only`, a member whose call has completed does not wait.
  std::optional<Lag> lag(bool pending_only) const;
  std::optional<Mismatch> mismatch() const;

  // The call that every member's stream has reached, if some still wait in it. None is absent.
  std::optional<Lag> under_way() const;

  bool is_messages() const { return is_messages_; }

  // "all_reduce(4 float32, sum), call 3 of the world"
  std::string describe(const Lag& lag, int world_size) const;

 private:
  const Tally& tally_of(int rank) const;
  Mismatch mismatch_in(int64_t number) const;

  std::vector<int> members_;
  bool is_messages_ = false;
  bool is_own_ = false;
  std::map<int, Tally> tallies_;
};

}  // namespace rankrun::worker::coordinator
