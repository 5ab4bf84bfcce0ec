#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "data/storage/storage.h"
#include "worker/protocol/setup.h"
#include "worker/protocol/wire.h"

// One attempt of one job at a time writes a set of outputs: the one that has their claim.
//
// A claim is a marker in a hidden folder beside the first output. An attempt sets its own, lists
// the folder, and has the claim if no other is alive; so of two that try at once, at least one
// sees the other and steps back. The holder shows that it is alive by setting a second marker.
//
// Time only decides when a silent holder is ousted. Safety rests on order: a writer stages, checks
// that its claim is still there, and publishes. A successor removes the claim, and then destroys
// that staging before it publishes to the same place.
namespace rankrun::worker::output {

// Tells the supervisor what to clean up if the attempt fails.
using NoteStaging = std::function<void(const Staging&)>;

// A writer that notes all of its staging.
storage::Writer noted_writer(const std::string& job_uid, int attempt, NoteStaging note);

// Throws StorageError if a later attempt or another job has taken over.
void check_lease(const Lease& lease);

// Destroys what the ousted staged for the URI.
void discard_ousted(const Lease& lease, const storage::Uri& uri, const std::string& spared = "");

class Claim {
 public:
  // Waits for a job that has it. A job with items has computed nothing yet, and soon gives up with
  // a StorageError that names the other.
  Claim(const Setup& setup, int attempt, NoteStaging note);

  // The claim on a folder of checkpoints, which is in that folder. It gives up as with items.
  Claim(const Setup& setup, int attempt, NoteStaging note, const storage::Uri& checkpoints);

  const Lease& lease() const { return lease_; }

  // The same as the last attempt's, unless the claim was removed or another job had it in between.
  const std::string& term() const { return term_; }

  void on_failure(ClaimFate fate);

  // Once all is published.
  void release();

 private:
  void take(const storage::Uri& file, const std::string& folder, bool gives_up);

  const Setup& setup_;
  const int attempt_;
  NoteStaging note_;
  Lease lease_;
  std::string term_;
  std::optional<Error> refusal_;  // Why the job goes without a claim.
  std::jthread heart_;
};

// Gives a claim the fate that its holder has noted.
void settle_claim(const std::string& marker, ClaimFate fate);

}  // namespace rankrun::worker::output
