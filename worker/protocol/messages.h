#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "common/api/spec.h"
#include "common/api/status.h"
#include "worker/protocol/placement.h"
#include "worker/protocol/stacks.h"
#include "worker/protocol/standing.h"

// What the worker's processes say to each other. Each direction of each link is a variant, at the
// end of this file. To add a message, write its struct and name it in the variant: the compiler
// then shows the match() that lacks it. A change between pods raises kProtocol in
// common/api/worker.h.
namespace rankrun::worker::inline protocol {

// An entry of a group's store. Others can get it after the next barrier.
struct Put {
  std::string key;
  std::string value;
};

// Those that were put since the last barrier.
struct Entries {
  std::string packed;  // A list of Put, which only the pod's store unpacks.
};

struct Get {
  std::string key;
};

struct Value {
  std::optional<std::string> bytes;
};

// The barriers, by what the coordinator does once every rank of the group has arrived.
enum class Barrier : uint8_t {
  Plain,
  Mpi,     // The same, for a command's MPI.
  Bound,   // Fails the group if a rank could not bind its device.
  Met,     // Tells the operator.
  Next,    // Answers with a Turn.
  Gather,  // Checks that all made the same collective calls, and hands their parts to rank 0.
  Commit,  // Releases only with the operator's grant to publish.
  Done,    // Ends the session, and with a summary completes the job.
};

// What the operator learns of a job that has published its report.
struct Summary {
  Timings timings;
  std::string report;
  std::optional<BenchmarkResult> benchmark;
  std::optional<ItemCounts> items;
  std::optional<Failure> failure;  // Why the job fails all the same.
};

// From one rank, or from a pod for all of its ranks.
struct Arrive {
  Barrier barrier = Barrier::Plain;
  std::vector<std::string> parts;  // At Gather: one from each rank.
  std::vector<Failure> unbound;    // At Bound.
  std::optional<Summary> summary;  // At Done.
};

struct Release {
  std::vector<std::string> parts;  // After Gather, for rank 0: every rank's.
};

// What any of an attempt's processes needs of its claim (output/claim.h).
struct Lease {
  std::string marker;  // Its URI. Empty if the job has no place for a claim.
  // Other jobs' UIDs, each with the attempt that would come next.
  std::vector<std::pair<std::string, int>> ousted;
};

// Which call a group serves next.
struct Turn {
  std::optional<int> item;  // With none, the session ends. A job without items has only 0.
  std::optional<int> next;  // Worth fetching, though another group may get it.
  bool is_last = false;     // The session ends after it, without asking again.
  Lease lease;              // With items, as are their names.
  std::string name;
  std::string next_name;
};

// What becomes of a claim if the attempt fails.
enum class ClaimFate : uint8_t {
  Removed,
  Idle,  // Anyone may take it at once, and the next attempt can tell whether anyone has.
  Left,  // Some pod may still publish, so whoever comes next must oust it.
};

// Something in storage to clean up if the attempt fails. A later one for the URI replaces it.
struct Staging {
  std::string uri;
  std::optional<std::string> handle;  // None until it is known. Empty if nothing is to discard.
  std::optional<ClaimFate> fate;      // If the URI is a claim's.
};

// A rank's GPU, and memory_errors() as it binds.
struct Gpu {
  std::string uuid;
  uint64_t memory_errors = 0;
};

// How far one rank's own code has come in MPI, since the group last gathered.
struct MpiUse {
  int rank = 0;
  int starts = 0;  // A command may run several MPI programs in turn.
  int ends = 0;
  bool has_returned = false;
};

struct Started {
  int pid = 0;
};

// How a framework has given up on another rank.
enum class Echo : uint8_t { None, Timeout, LostPeer };

// The sender's own failure.
struct Failed {
  Failure failure;
  Echo echo = Echo::None;
};

// The longest that one of the group's ranks in the pod has been in a framework's collective.
struct Waited {
  int64_t seconds = 0;
};

// With a group, of its ranks. Or else of all, by their numbers in the job.
struct AskStacks {
  int survey = 0;
  std::optional<int> group;
};

struct Stacks {
  int survey = 0;
  std::vector<Stack> all;
  std::vector<Wait> waits;
};

// A rank calls for a checkpoint, or will call for no more.
struct CheckpointCall {
  int rank = 0;
  bool is_gone = false;
};

struct TakeCheckpoint {};  // All ranks have called.
struct Copied {};          // The ranks may go on.

// The rounds of checkpoint/saver.h.
struct Share {
  std::string bytes;
};

struct Shares {
  std::vector<std::string> all;  // By pod.
};

// For the operator: one is stored, or restored.
struct CheckpointNews {
  int64_t number = 0;
  int64_t bytes = 0;
  std::string time;
  bool is_restored = false;
  double saved_seconds = 0;  // As in Progress.
};

struct Decision {
  std::string bytes;
  std::optional<CheckpointNews> news;
};

// A failure that the sender has only noticed. It names the rank at fault, if one is, whose
// supervisor then reports it.
struct Accusation {
  Failure failure;
};

// An uploader's word that one rank's outputs are published, or why they are not.
struct Delivery {
  int item = 0;
  int rank = 0;
  std::string record;              // The rank's RankRecord, as JSON.
  std::optional<Failure> failure;  // With a Mismatch they are published all the same.
};

struct Stop {};      // End the group's ranks, and let its uploaders finish.
struct Stopped {};   // That is done.
struct Start {};     // Start the group again.
struct Exit {};      // To a rank that waits in vain.
struct Proceed {};   // What was asked for is done, or granted.
struct Finished {};  // An uploader or the recorder is about to exit, with its work done.

enum class ItemState : uint8_t { Open, Succeeded, Mismatched, Failed };

// The next matches of a glob. The recorder sends all before its Recollection.
struct Matches {
  std::vector<std::string> names;
};

// What the recorder has read of earlier attempts. Proceed answers it once the operator has
// confirmed this one.
struct Recollection {
  Lease lease;
  std::vector<ItemState> states;    // By item.
  std::map<int, int> failed_tries;  // Of open items.
};

// How one try of an item has ended.
struct ItemOutcome {
  int item = 0;
  int group = 0;
  int tries = 0;
  bool is_final = true;
  std::optional<Failure> failure;
  std::vector<std::string> records;  // By rank, if its outputs are published.
};

// The recorder has stored this much, and asks for more.
struct Recorded {
  ItemCounts counts;
};

struct Outcomes {
  std::vector<ItemOutcome> all;  // None if there will be no more.
};

struct ReportStaged {};  // The recorder asks for the operator's grant.

// A file for the uploader. Its bytes follow the frame.
struct WholeFile {
  std::string uri;
  uint64_t size = 0;
};

// One file of a folder output, as the rank has found it.
struct FolderFile {
  std::string name;
  uint64_t size = 0;
  std::string checksum;
};

// What one rank is to store of a folder output.
struct FolderFiles {
  std::string uri;
  std::string path;  // Where they lie on this machine until they are published.
  std::vector<FolderFile> files;
};

// Begins a file whose parts any rank may write. Value answers it with the handle.
struct BeginParts {
  std::string uri;
};

struct Receipts {
  std::string uri;
  std::vector<std::string> all;
};

// Publish all that came since the last time.
struct Publish {
  Delivery delivery;
  Lease lease;
};

// Once a second. From a pod, it has what the pod has moved in this attempt.
struct Beat {
  ByteCounts bytes;
};

// The pod is told to stop. If the attempt fails from now on, this is why.
struct Leaving {
  Failure failure;
};

// A pod is leaving, so all ranks are told to stop. The attempt ends when every pod is Quiet: its
// ranks have ended or returned, and its part of the last checkpoint is stored.
struct Warn {};
struct Quiet {};

// From a pod, after Warn: the most calls of stopping() that one of its ranks has made. From the
// coordinator: the most of the whole group. Later calls return true.
struct StoppingCalls {
  int64_t count = 0;
};

// The end of each rank's output, by its place among all of the job's.
using LastLines = std::map<int, std::string>;

struct Lines {
  LastLines by_rank;
};

// The sender could not pass a message on to that pod.
struct Unreached {
  int pod_index = 0;
  std::string why;
};

// The attempt is over.
struct End {
  bool is_published = false;
  // If all is published, the job has failed by its report. Otherwise there is none only if the
  // operator has given the attempt up.
  std::optional<Failure> failure;
};

// A client's order about one of its groups. Any may be started that is new or has ended.
struct FromClient {
  int group = 0;
  bool is_start = false;  // Or else it is to stop.
};

struct GroupMet {
  int group = 0;
};

// All of its ranks have exited.
struct GroupEnded {
  int group = 0;
  Failure failure;
};

// What a client's rank has written, with its label.
struct Output {
  std::string text;
};

// The answer to a client's AskStacks.
struct StacksText {
  int survey = 0;
  std::string text;
};

// In a pool or a spare, the zygote loads its libraries before it has a job.
struct Warm {
  DeviceKind device = DeviceKind::Cpu;
  std::string runtime;  // Empty for a pool's modules.
};

// It gets its job, before any other order but Warm. A file with the encoded Setup comes with this,
// and that of the PodMeters.
struct Adopt {};

// The zygote forks a child, which gets the descriptors that come with this.
struct Spawn {
  enum class Role : uint8_t {
    Rank,      // Its link, its PMI socket, its log pipe, and a socket to its uploader or client.
    Uploader,  // Its link, and a socket to its rank.
    Recorder,  // Its link.
    Cleanup,   // Its link.
    Saver,     // Its link.
  };

  Role role = Role::Rank;
  Placement placement;
};

// Signals every child of the zygote, or only a group's ranks, or one of those, and the processes
// that they started.
struct Kill {
  int signal = 0;
  std::optional<int> group;
  std::optional<int> rank;
};

// A rank's process has ended, or has long been stopped.
struct RankExit {
  Placement placement;
  int wait_status = 0;
  bool has_lost_link = false;  // As in Meters.
};

// A rank and its supervisor.
using FromRank =
    std::variant<Put, Get, Arrive, Staging, Gpu, Standing, Accusation, Failed, Started>;
using ToRank = std::variant<Value, Release, Turn, Exit>;

// A rank and its uploader.
using ToUploader = std::variant<WholeFile, FolderFiles, BeginParts, Receipts, Publish>;
using UploaderAnswer = std::variant<Value, Failed, Proceed>;

// A group's processes in one pod, and the coordinator.
using GroupNews = std::variant<Put, Arrive, Standing, MpiUse, Accusation, Failed, Delivery, Stopped,
                               Waited, StoppingCalls, CheckpointCall, Share, Decision>;
using GroupOrder = std::variant<Entries, Release, Turn, Accusation, Stop, Start, StoppingCalls,
                                TakeCheckpoint, Shares, Decision>;

// The recorder and the coordinator.
using RecorderNews = std::variant<Matches, Recollection, Recorded, ReportStaged, Summary, Failed>;
using ToRecorder = std::variant<Proceed, Outcomes>;

// The coordinator and a client, through pod 0.
using ToClient = std::variant<GroupMet, GroupEnded, Output, StacksText>;

// A saver and its supervisor. Proceed has the saver restore, and from it says that it is idle.
using SaverNews = std::variant<Share, Decision, Copied, Proceed, Failed>;
using ToSaver = std::variant<Proceed, TakeCheckpoint, Shares, Decision, Exit>;

// An uploader, the recorder or a saver, and its supervisor, which passes the news on.
template <typename News>
using FromHelper = std::variant<Staging, Finished, News>;

// A supervisor and the coordinator, once coordinator/admission.h has let it in.
struct FromGroup {
  int group = 0;
  GroupNews news;
};

struct ToGroup {
  int group = 0;
  GroupOrder order;
};

using FromPod = std::variant<Beat, Staging, Leaving, Failed, Lines, FromGroup, RecorderNews,
                             FromClient, Output, Quiet, Stacks, AskStacks, Unreached>;
using ToPod = std::variant<Beat, Staging, End, ToGroup, ToRecorder, ToClient, Warn, AskStacks>;

// A supervisor and its zygote, and its cleanup process.
using ToZygote = std::variant<Warm, Adopt, Spawn, Kill>;
using FromZygote = std::variant<RankExit>;
using ToCleanup = std::variant<std::vector<Staging>>;

}  // namespace rankrun::worker::inline protocol
