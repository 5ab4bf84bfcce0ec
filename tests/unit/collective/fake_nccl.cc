#include "tests/unit/collective/fake_nccl.h"

#include <atomic>
#include <condition_variable>
#include <cstring>
#include <functional>
#include <map>
#include <mutex>
#include <queue>
#include <string>
#include <tuple>
#include <vector>

struct ncclComm {
  std::string id;
  int rank;
  int size;
  ncclResult_t stuck_in;
  std::vector<std::function<bool()>> pending;
};

namespace {

std::mutex mutex;
std::condition_variable delivered;
std::map<std::tuple<std::string, int, int>, std::queue<std::string>> mail;

thread_local ncclResult_t first_state = ncclSuccess;
thread_local int open_comms = 0;
thread_local bool in_group = false;

void post(ncclComm_t comm, int to, const void* data, size_t bytes) {
  const std::scoped_lock lock(mutex);
  mail[{comm->id, comm->rank, to}].emplace(static_cast<const char*>(data), bytes);
  delivered.notify_all();
}

bool collect(ncclComm_t comm, int from, void* data, size_t bytes) {
  std::unique_lock lock(mutex);
  std::queue<std::string>& box = mail[{comm->id, from, comm->rank}];
  delivered.wait(lock, [&] { return !box.empty(); });
  const bool fits = box.front().size() == bytes;
  box.front().copy(static_cast<char*>(data), bytes);
  box.pop();
  return fits;
}

ncclResult_t begin(ncclComm_t comm, std::function<bool()> work) {
  if (!in_group && !comm->pending.empty()) return ncclInvalidUsage;
  comm->pending.push_back(std::move(work));
  return in_group ? ncclSuccess : ncclInProgress;
}

}  // namespace

namespace rankrun::fake_nccl {

void start_in(ncclResult_t state) { first_state = state; }
void put_in(ncclComm_t comm, ncclResult_t state) { comm->stuck_in = state; }
int open_count() { return open_comms; }

}  // namespace rankrun::fake_nccl

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  static std::atomic<int> serial = 0;
  const std::string digits = std::to_string(++serial);
  *id = {};
  digits.copy(std::end(id->internal) - digits.size(), digits.size());
  return ncclSuccess;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t* comm, int size, ncclUniqueId id, int rank,
                                    ncclConfig_t* config) {
  if (config->blocking != 0) return ncclInvalidArgument;
  static std::queue<ncclComm> all;
  const std::scoped_lock lock(mutex);
  *comm = &all.emplace(std::string(id.internal, sizeof id.internal), rank, size, first_state);
  ++open_comms;
  return begin(*comm, [] { return true; });
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* state) {
  *state = comm->stuck_in;
  if (*state != ncclSuccess || comm->pending.empty()) return ncclSuccess;
  *state = comm->pending.front()() ? ncclInProgress : ncclInvalidUsage;
  comm->pending.erase(comm->pending.begin());
  return ncclSuccess;
}

ncclResult_t ncclGroupStart() {
  in_group = true;
  return ncclSuccess;
}

ncclResult_t ncclGroupEnd() {
  in_group = false;
  return ncclInProgress;
}

ncclResult_t ncclSend(const void* data, size_t bytes, ncclDataType_t, int to, ncclComm_t comm,
                      cudaStream_t) {
  return begin(comm, [=] { return post(comm, to, data, bytes), true; });
}

ncclResult_t ncclRecv(void* data, size_t bytes, ncclDataType_t, int from, ncclComm_t comm,
                      cudaStream_t) {
  return begin(comm, [=] { return collect(comm, from, data, bytes); });
}

ncclResult_t ncclAllReduce(const void* in, void* out, size_t count, ncclDataType_t type,
                           ncclRedOp_t op, ncclComm_t comm, cudaStream_t) {
  if (type != ncclInt32 || op != ncclSum) return ncclInvalidArgument;
  return begin(comm, [=] {
    for (int to = 0; to < comm->size; ++to) post(comm, to, in, count * 4);
    std::memset(out, 0, count * 4);
    std::vector<int32_t> term(count);
    for (int from = 0; from < comm->size; ++from) {
      if (!collect(comm, from, term.data(), count * 4)) return false;
      for (size_t i = 0; i < count; ++i) static_cast<int32_t*>(out)[i] += term[i];
    }
    return true;
  });
}

ncclResult_t ncclCommFinalize(ncclComm_t comm) {
  return begin(comm, [] { return true; });
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
  --open_comms;
  return comm->pending.empty() ? ncclSuccess : ncclInvalidUsage;
}
