#pragma once

#include "common/base/process.h"
#include "common/net/event_loop.h"
#include "worker/protocol/setup.h"

namespace rankrun::worker::supervisor {

// The supervisor alone has these. OpenPMIx would take 30 ms to explore a machine that it binds no
// process to, and a program's own PMIx may be unable to unpack what it compresses.
inline const Environment kPmixSettings{{"HWLOC_SYNTHETIC", "pu:1"},
                                       {"PMIX_MCA_pcompress", "^zlib"},
                                       {"PMIX_MCA_pcompress_base_silence_warning", "1"}};

// Serves PMIx, by which Open MPI's ranks find each other, to one group's ranks in this pod.
// OpenPMIx does that on a thread of its own, and on loopback.
class PmixGroup {
 public:
  // What PMIx needs of the supervisor. It is called on the loop, with ranks of the group.
  class Host {
   public:
    virtual ~Host() = default;
    virtual void on_init(int rank) = 0;
    virtual void on_finalize(int rank) = 0;
    virtual void on_abort(int rank, int exit_code) = 0;
    // All of the pod's ranks wait for end_fence(), and have this for the others.
    virtual void on_fence(const std::string& data) = 0;
  };

  // `name` is one word, and unique to the session.
  PmixGroup(net::EventLoop& loop, const SessionSpec& spec, int group, std::string name, Host& host);
  PmixGroup(const PmixGroup&) = delete;
  PmixGroup& operator=(const PmixGroup&) = delete;
  ~PmixGroup();

  Environment variables(int rank) const;

  bool is_in_fence() const { return static_cast<bool>(end_fence_); }

  // With what all of the group's pods had, joined.
  void end_fence(std::string data);

 private:
  struct Callbacks;

  net::EventLoop& loop_;
  const SessionSpec& spec_;
  const std::string name_;
  const std::string folder_;
  Host& host_;
  std::function<void(std::string)> end_fence_;
};

}  // namespace rankrun::worker::supervisor
